package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.CounterSteps;
import dev.ratelimit.internal.algorithm.Interpreter;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Runs a batch as one transaction: lock and read its rows, decide in Java, then write and commit.
 *
 * <p>Nodes can't deadlock. Each first locks the rows that exist, in order of id. It then inserts the new ones in the
 * same order, and only then updates any. So an insert waits only for a node that is further on. If that node has made
 * the same row, nothing is committed here, and the batch begins again.
 */
final class Transactions {
    private static final String LOCK_TIMEOUT = "55P03";
    // The states of a broken connection, and of a session that the server has ended.
    private static final Pattern CONNECTION_LOST = Pattern.compile("(08|57P).*");
    // A batch waits for locks for only a quarter of the timeout. If a frozen node holds one row, the batch's other
    // calls can still be answered in the rest.
    private static final int LOCK_WAIT_PARTS = 4;

    private enum Locking {
        WAITS,
        SKIPS
    }

    /** The connection was dead when the batch asked for its rows, so nothing of the batch can have been committed. */
    static final class LostBeforeWritingException extends SQLException {
        private static final long serialVersionUID = 1L;

        LostBeforeWritingException(SQLException cause) {
            super(cause.getMessage(), cause.getSQLState(), cause);
        }
    }

    private record Begun(long nowMicros, long transactionId, long serverStartMicros) {}

    private final Consumer<LateCommit> onLateCommit;
    private final @Nullable MicroClock applicationClock;
    private final Runnable onUnreadable;
    private final Map<Locking, String> lockSql;
    private final String insertSql;
    private final String updateSql;
    private final String deleteSql;

    Transactions(
            Database database,
            @Nullable MicroClock applicationClock,
            Warnings warnings,
            Consumer<LateCommit> onLateCommit) {
        this.onLateCommit = onLateCommit;
        String table = database.schema().buckets();
        String lock = database.begin(
                        Math.max(1, database.timeout().toMillis() / LOCK_WAIT_PARTS),
                        Database.NOW_MICROS + ", txid_current(), " + LateCommit.SERVER_START_MICROS)
                + "SELECT id, state, keep_until_seconds FROM " + table + " WHERE id = ANY (?) ORDER BY id FOR UPDATE";
        this.applicationClock = applicationClock;
        this.onUnreadable = () -> warnings.raise(
                "unreadable row",
                () -> "A row of " + table
                        + " could not be read, so its count has started afresh. Let nothing but the limiter write there.");
        this.lockSql = Map.of(
                Locking.WAITS,
                lock,
                Locking.SKIPS,
                lock + " SKIP LOCKED; SELECT id FROM " + table + " WHERE id = ANY (?)");
        String write = "INSERT INTO " + table
                + " (id, state, keep_until_seconds) SELECT * FROM unnest(?, ?, ?) ON CONFLICT (id) DO ";
        this.deleteSql = "DELETE FROM " + table + " WHERE id = ANY (?)";
        this.insertSql = write + "NOTHING";
        // Unlike a join, this has one plan however small the table was when it was made.
        this.updateSql =
                write + "UPDATE SET state = excluded.state, keep_until_seconds = excluded.keep_until_seconds; COMMIT";
    }

    /**
     * Gives the readings of the calls that it has run. The others were given up, or need a row that another transaction
     * keeps.
     */
    Map<Call, List<Reading>> run(Connection connection, List<Call> calls) throws SQLException {
        Locking locking = Locking.WAITS;
        while (true) {
            try {
                Map<Call, List<Reading>> answers = attempt(connection, calls, locking);
                if (answers != null) {
                    return answers;
                }
            } catch (SQLException e) {
                if (locking == Locking.SKIPS || !LOCK_TIMEOUT.equals(e.getSQLState())) {
                    throw e;
                }
                locking = Locking.SKIPS;
            }
            Database.run(connection, "ROLLBACK").close();
        }
    }

    /** Null if another node has made one of the new rows first. */
    private @Nullable Map<Call, List<Reading>> attempt(Connection connection, List<Call> calls, Locking locking)
            throws SQLException {
        Map<String, Row> rows = new TreeMap<>();
        List<List<Row>> rowsByCall = new ArrayList<>(calls.size());
        for (Call call : calls) {
            List<Row> own = new ArrayList<>(call.command().steps().size());
            call.command().steps().forEach(step -> own.add(rows.computeIfAbsent(Row.idOf(step), Row::new)));
            // A record's counter comes after it.
            if (call.command().steps().get(0).bucket() instanceof RecordAccess access && access.counterId() != null) {
                own.add(rows.computeIfAbsent(Row.idOf(call.command().caller().digest(), access.counterId()), Row::new));
            }
            rowsByCall.add(own);
        }
        Begun begun = lock(connection, rows, locking);
        long now = applicationClock == null ? begun.nowMicros() : applicationClock.nowMicros();
        Map<Call, List<Reading>> answers = new HashMap<>();
        for (int i = 0; i < calls.size(); i++) {
            // A call that its caller gave up on was decided without the store, and must not be charged here too.
            if (!calls.get(i).isDone()
                    && (locking == Locking.WAITS
                            || rowsByCall.get(i).stream().noneMatch(row -> row.state() == Row.State.BUSY))) {
                answers.put(calls.get(i), interpret(calls.get(i).command(), rowsByCall.get(i), now));
            }
        }
        return write(connection, rows, begun, answers) ? answers : null;
    }

    private Begun lock(Connection connection, Map<String, Row> rows, Locking locking) throws SQLException {
        String[] ids = rows.keySet().toArray(String[]::new);
        Object[] values = locking == Locking.WAITS ? new Object[] {ids} : new Object[] {ids, ids};
        try (PreparedStatement statement = Database.run(connection, requireNonNull(lockSql.get(locking)), values)) {
            ResultSet first = Database.nextRow(statement);
            Begun begun = new Begun(first.getLong(1), first.getLong(2), first.getLong(3));
            for (ResultSet locked = Database.nextRows(statement); locked.next(); ) {
                requireNonNull(rows.get(locked.getString(1))).locked(locked.getBytes(2), locked.getLong(3));
            }
            if (locking == Locking.SKIPS) {
                for (ResultSet all = Database.nextRows(statement); all.next(); ) {
                    requireNonNull(rows.get(all.getString(1))).exists();
                }
            }
            return begun;
        } catch (SQLException e) {
            throw CONNECTION_LOST.matcher(String.valueOf(e.getSQLState())).matches()
                    ? new LostBeforeWritingException(e)
                    : e;
        }
    }

    private List<Reading> interpret(Command command, List<Row> rows, long now) {
        List<Command.Step> steps = command.steps();
        if (steps.get(0).bucket() instanceof RecordAccess access) {
            return CounterSteps.access(access, now, rows.get(0), rows.size() > 1 ? rows.get(1) : null);
        }
        if (CounterSteps.anyIn(command)) {
            return CounterSteps.increment(
                    command, now, rows::get, i -> rows.get(i).cell(steps.get(i), now, onUnreadable));
        }
        List<Interpreter.Cell> cells = new ArrayList<>(rows.size());
        for (Command.Step step : steps) {
            cells.add(rows.get(cells.size()).cell(step, now, onUnreadable));
        }
        return Interpreter.run(command.op(), cells.toArray(Interpreter.Cell[]::new), now);
    }

    /**
     * Writes and commits, and returns false if another node has inserted one of the new rows first. It removes the
     * calls that nobody waits for any more from {@code answers}.
     */
    private boolean write(Connection connection, Map<String, Row> rows, Begun begun, Map<Call, List<Reading>> answers)
            throws SQLException {
        long nowSeconds = begun.nowMicros() / Limit.SECOND_MICROS;
        List<Row> inserts = new ArrayList<>();
        List<Row> updates = new ArrayList<>();
        List<String> deletes = new ArrayList<>();
        for (Row row : rows.values()) {
            if (row.isDeleted()) {
                if (row.state() == Row.State.LOCKED) {
                    deletes.add(row.id);
                }
            } else if (row.isChanged()) {
                (row.state() == Row.State.MISSING ? inserts : updates).add(row);
            }
        }
        if (!inserts.isEmpty() && send(connection, insertSql, inserts, nowSeconds) < inserts.size()) {
            return false;
        }
        if (!deletes.isEmpty()) {
            Database.run(connection, deleteSql, (Object) deletes.toArray(String[]::new))
                    .close();
        }
        try {
            if (updates.isEmpty()) {
                // A rollback waits for no disk.
                Database.run(connection, inserts.isEmpty() && deletes.isEmpty() ? "ROLLBACK" : "COMMIT")
                        .close();
            } else {
                send(connection, updateSql, updates, nowSeconds);
            }
        } catch (SQLException e) {
            noteLate(begun, answers, call -> true);
            throw e;
        }
        noteLate(begun, answers, Call::isDone);
        return true;
    }

    private void noteLate(Begun begun, Map<Call, List<Reading>> answers, Predicate<Call> isLate) {
        Map<Call, List<Reading>> late = new HashMap<>();
        answers.forEach((call, readings) -> {
            if (isLate.test(call)) {
                late.put(call, readings);
            }
        });
        if (!late.isEmpty()) {
            answers.keySet().removeAll(late.keySet());
            onLateCommit.accept(new LateCommit(begun.transactionId(), begun.serverStartMicros(), late));
        }
    }

    /** Gives how many rows were written. */
    private static int send(Connection connection, String sql, List<Row> rows, long nowSeconds) throws SQLException {
        String[] ids = new String[rows.size()];
        byte[][] states = new byte[rows.size()][];
        long[] expiries = new long[rows.size()];
        for (int i = 0; i < ids.length; i++) {
            ids[i] = rows.get(i).id;
            states[i] = rows.get(i).bytes();
            expiries[i] = rows.get(i).keepUntilSeconds(nowSeconds);
        }
        try (PreparedStatement statement = Database.run(connection, sql, ids, states, expiries)) {
            return statement.getUpdateCount();
        }
    }
}
