package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Runs the batches of one connection, each as one transaction. One thread uses it at a time.
 *
 * <p>A batch is decided in Java, from its rows and the database's time. It first takes the rows from the copies that
 * this connection last saw, and estimates the time. One statement then checks both, writes and commits. That statement
 * compares whole rows, also those that are missing or only read, so it doesn't matter who has changed a row or why:
 * another node of any release, the sweeper, an operator or a failover. A refusal or a peek is checked in the same way,
 * so no answer ever rests on a stale copy, and no copy needs to be invalidated.
 *
 * <p>After a miss, the batch locks and reads its rows, is decided again, and commits in a second round trip. It begins
 * there if it lacks a copy, or if it makes or deletes a row. It also begins there while other nodes keep changing the
 * same rows, since a miss wastes a round trip. Each locked read shows whether the copies would have been right.
 *
 * <p>Nodes can't deadlock. Each first locks the rows that exist, in order of id. It then inserts the new ones in the
 * same order, and only then updates any. So an insert waits only for a node that is further on. If that node has made
 * the same row, nothing is committed here, and the batch begins again.
 *
 * <p>Every commit writes a {@link Receipt}. A batch whose answer was lost may run again only once its receipt has shown
 * that it has not landed.
 */
final class Transactions {
    private static final String LOCK_TIMEOUT = "55P03";
    // Copies are used once they have been right for this many batches in a row.
    private static final int HITS_TO_TRUST = 3;

    private enum Attempt {
        FROM_COPIES,
        WAITING_FOR_LOCKS,
        /** If a frozen node holds one row, the batch's other calls are still answered. */
        SKIPPING_LOCKED_ROWS
    }

    /**
     * What all connections of a node have in common.
     *
     * @param applicationClock null to decide on the database's
     * @param intervals measures the time since the database's clock was read
     */
    record Settings(
            Database database,
            @Nullable MicroClock applicationClock,
            MicroClock intervals,
            Warnings warnings,
            Consumer<LateCommit> onLateCommit) {}

    private final Settings settings;
    private final BucketTable table;
    private final DatabaseClock clock;
    private final RowCache copies = new RowCache();
    private int hitsInARow;
    private Receipt receipt = Receipt.ofNewSeries();
    private @Nullable LateCommit unanswered;

    Transactions(Settings settings, Connection connection) throws SQLException {
        this.settings = settings;
        this.table = new BucketTable(settings.database(), connection);
        this.clock = new DatabaseClock(settings.intervals());
    }

    /**
     * Gives the readings of the calls that it has run. The others were given up, or need a row that another transaction
     * keeps. Once it has thrown, the connection must not be used again.
     */
    Map<Call, List<Reading>> run(List<Call> calls) throws SQLException {
        unanswered = null;
        receipt = receipt.next();
        Batch batch = new Batch(calls, receipt, this::warnOfUnreadableRow);
        Attempt attempt = Attempt.FROM_COPIES;
        while (true) {
            try {
                Map<Call, List<Reading>> answers = attempt == Attempt.FROM_COPIES
                        ? runFromCopies(batch)
                        : runUnderLocks(batch, attempt == Attempt.SKIPPING_LOCKED_ROWS);
                unanswered = null;
                if (answers != null) {
                    return answers;
                }
                attempt = attempt == Attempt.FROM_COPIES ? Attempt.WAITING_FOR_LOCKS : attempt;
            } catch (SQLException e) {
                if (attempt == Attempt.SKIPPING_LOCKED_ROWS || !LOCK_TIMEOUT.equals(e.getSQLState())) {
                    throw e;
                }
                unanswered = null;
                table.rollBack();
                // The receipt's row can't be skipped, and nobody can hold one that doesn't exist yet.
                receipt = Receipt.ofNewSeries();
                batch = new Batch(calls, receipt, this::warnOfUnreadableRow);
                attempt = Attempt.SKIPPING_LOCKED_ROWS;
            }
        }
    }

    /** After {@link #run} has thrown: the commit that may have landed all the same, if there is one. */
    @Nullable
    LateCommit unanswered() {
        return unanswered;
    }

    /** Null if the batch must lock its rows. */
    private @Nullable Map<Call, List<Reading>> runFromCopies(Batch batch) throws SQLException {
        if (hitsInARow < HITS_TO_TRUST || clock.needsReading()) {
            return null;
        }
        for (Row row : batch.rows()) {
            row.load(copies.get(row.id));
            if (!row.isLoaded()) {
                return null;
            }
        }
        long estimateMicros = clock.nowMicros();
        Map<Call, List<Reading>> answers = decide(batch, estimateMicros);
        Batch.Changes changes = batch.changes(estimateMicros);
        if (!changes.onlyUpdates()) {
            return null;
        }
        unanswered = changes.isEmpty() ? null : new LateCommit(receipt, answers);
        if (!table.commitIfCurrent(batch.rows(), estimateMicros, changes.updates())) {
            hitsInARow = 0;
            return null;
        }
        return committed(changes, answers);
    }

    /** Null if another node has made one of the new rows first. */
    private @Nullable Map<Call, List<Reading>> runUnderLocks(Batch batch, boolean skipsLocked) throws SQLException {
        long estimateMicros = clock.nowMicros();
        BucketTable.Locked locked = table.lock(batch.rows(), skipsLocked);
        clock.correct(estimateMicros, locked.nowMicros());
        boolean isHit = table.acceptsLag(locked.nowMicros() - estimateMicros);
        for (Row row : batch.rows()) {
            row.load(locked.rows().get(row.id));
            if (row.isLoaded()) {
                StoredRow copy = copies.put(row.before());
                isHit &= copy == null || copy.isSameAs(row.before());
            }
        }
        hitsInARow = isHit ? Math.min(hitsInARow + 1, HITS_TO_TRUST) : 0;
        Map<Call, List<Reading>> answers = decide(batch, locked.nowMicros());
        Batch.Changes changes = batch.changes(locked.nowMicros());
        unanswered = changes.isEmpty() ? null : new LateCommit(receipt, answers);
        return table.commit(changes) ? committed(changes, answers) : null;
    }

    private Map<Call, List<Reading>> decide(Batch batch, long databaseMicros) {
        MicroClock applicationClock = settings.applicationClock();
        return batch.decide(applicationClock == null ? databaseMicros : applicationClock.nowMicros());
    }

    /** Keeps what was written, and gives the answers that somebody still waits for. */
    private Map<Call, List<Reading>> committed(Batch.Changes changes, Map<Call, List<Reading>> answers) {
        if (changes.isEmpty()) {
            return answers;
        }
        changes.inserts().forEach(copies::put);
        changes.updates().forEach(copies::put);
        changes.deletes().forEach(copies::put);
        Map<Call, List<Reading>> late = new HashMap<>();
        answers.forEach((call, readings) -> {
            if (call.isDone()) {
                late.put(call, readings);
            }
        });
        if (!late.isEmpty()) {
            answers.keySet().removeAll(late.keySet());
            settings.onLateCommit().accept(new LateCommit(receipt, late));
        }
        return answers;
    }

    private void warnOfUnreadableRow() {
        String buckets = settings.database().schema().buckets();
        settings.warnings()
                .raise(
                        "unreadable row",
                        () -> "A row of " + buckets
                                + " could not be read, so its count has started afresh. Let nothing but the limiter write there.");
    }
}
