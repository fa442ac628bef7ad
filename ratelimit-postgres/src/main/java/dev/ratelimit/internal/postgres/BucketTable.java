package dev.ratelimit.internal.postgres;

import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** The statements that decisions run on the table of buckets, over one connection. Rows are given in order of id. */
final class BucketTable {
    /** @param rows lacks those that were skipped */
    record Locked(long nowMicros, Map<String, StoredRow> rows) {}

    private final Connection connection;
    private final long maxLagMicros;
    private final boolean isDirect;
    private final String lockSql;
    private final String lockSkippingSql;
    private final String insertSql;
    private final String deleteSql;
    private final String updateSql;
    private final String checkSql;
    private final String checkAndUpdateSql;

    BucketTable(Database database, Connection connection) throws SQLException {
        this.connection = connection;
        // The time of a locking transaction is read before its wait for the locks, and so may be as old.
        this.maxLagMicros = database.lockWaitMillis() * 1000;
        this.isDirect = database.configureIfDirect(connection);
        String table = database.schema().buckets();
        String begin =
                isDirect ? "BEGIN; SELECT " + Database.NOW_MICROS + ";" : database.begin(database.lockWaitMillis());
        String byIds = " FROM " + table + " WHERE id = ANY (?)";
        this.lockSql = begin + "SELECT id, state, keep_until_seconds" + byIds + " ORDER BY id FOR UPDATE";
        this.lockSkippingSql = lockSql + " SKIP LOCKED; SELECT id" + byIds;
        this.deleteSql = "DELETE" + byIds;

        String insert =
                "INSERT INTO " + table + " (id, state, keep_until_seconds) SELECT unnest(?), unnest(?), unnest(?)";
        // Unlike a join, this has one plan however small the table was when it was made.
        String orUpdate =
                " ON CONFLICT (id) DO UPDATE SET state = excluded.state, keep_until_seconds = excluded.keep_until_seconds";
        this.insertSql = insert + " ON CONFLICT (id) DO NOTHING";
        this.updateSql = insert + orUpdate + "; COMMIT";

        // In brackets the condition is worked out once, before any row is written. CASE reads the clock after the
        // locks.
        String ifRows = " WHERE (SELECT CASE WHEN ARRAY(SELECT textsend(id) || int8send(keep_until_seconds) || state"
                + byIds + " ORDER BY id";
        String areAsCopied = ") = ? THEN " + Database.NOW_MICROS + " - ? BETWEEN 0 AND " + maxLagMicros + " END)";
        String check = "SELECT" + ifRows + areAsCopied;
        String checkAndUpdate = insert + ifRows + " FOR UPDATE" + areAsCopied + orUpdate;
        this.checkSql = isDirect ? check : begin + check + "; COMMIT";
        this.checkAndUpdateSql = isDirect ? checkAndUpdate : begin + checkAndUpdate + "; COMMIT";
    }

    /** Whether {@link #commitIfCurrent} takes an estimate of the time that is so far behind the database's clock. */
    boolean acceptsLag(long micros) {
        return micros >= 0 && micros <= maxLagMicros;
    }

    /**
     * In one round trip, writes all of the updates if every row is as it was loaded and the estimate of the time is
     * right, and otherwise none. With no updates it locks nothing, and so waits for no disk.
     */
    boolean commitIfCurrent(Collection<Row> rows, long estimateMicros, List<StoredRow> updates) throws SQLException {
        List<byte[]> copies = new ArrayList<>(rows.size());
        for (Row row : rows) {
            if (row.before().exists()) {
                copies.add(concatenated(row.before()));
            }
        }
        Object[] condition = {idsOf(rows), copies.toArray(byte[][]::new), estimateMicros};
        try (PreparedStatement statement = updates.isEmpty()
                ? Database.run(connection, checkSql, condition)
                : write(checkAndUpdateSql, updates, condition)) {
            if (!isDirect) {
                Database.nextRows(statement);
                statement.getMoreResults();
            }
            return updates.isEmpty() ? statement.getResultSet().next() : statement.getUpdateCount() > 0;
        }
    }

    private static byte[] concatenated(StoredRow row) {
        byte[] id = row.id().getBytes(StandardCharsets.UTF_8);
        return ByteBuffer.allocate(id.length + Long.BYTES + row.state().length)
                .put(id)
                .putLong(row.keepUntilSeconds())
                .put(row.state())
                .array();
    }

    /** Begins a transaction, and locks and reads the rows that exist. */
    Locked lock(Collection<Row> rows, boolean skipsLocked) throws SQLException {
        String[] ids = idsOf(rows);
        try (PreparedStatement statement = skipsLocked
                ? Database.run(connection, lockSkippingSql, ids, ids)
                : Database.run(connection, lockSql, (Object) ids)) {
            long nowMicros = Database.nextRow(statement).getLong(1);
            Map<String, StoredRow> found = new HashMap<>();
            for (ResultSet row = Database.nextRows(statement); row.next(); ) {
                String id = row.getString(1);
                found.put(id, new StoredRow(id, true, row.getBytes(2), row.getLong(3)));
            }
            for (String id : ids) {
                found.computeIfAbsent(id, StoredRow::missing);
            }
            if (skipsLocked) {
                for (ResultSet existing = Database.nextRows(statement); existing.next(); ) {
                    found.computeIfPresent(existing.getString(1), (id, row) -> row.exists() ? row : null);
                }
            }
            return new Locked(nowMicros, found);
        }
    }

    /** Ends the transaction of {@link #lock}. It writes nothing and gives false if another node has made a new row first. */
    boolean commit(Batch.Changes changes) throws SQLException {
        if (changes.isEmpty()) {
            // A rollback waits for no disk.
            rollBack();
            return true;
        }
        if (!changes.inserts().isEmpty()) {
            try (PreparedStatement statement = write(insertSql, changes.inserts())) {
                if (statement.getUpdateCount() < changes.inserts().size()) {
                    rollBack();
                    return false;
                }
            }
        }
        if (!changes.deletes().isEmpty()) {
            Object ids = changes.deletes().stream().map(StoredRow::id).toArray(String[]::new);
            Database.run(connection, deleteSql, ids).close();
        }
        write(updateSql, changes.updates()).close();
        return true;
    }

    void rollBack() throws SQLException {
        Database.run(connection, "ROLLBACK").close();
    }

    private PreparedStatement write(String sql, List<StoredRow> rows, Object... condition) throws SQLException {
        String[] ids = new String[rows.size()];
        byte[][] states = new byte[rows.size()][];
        long[] expiries = new long[rows.size()];
        for (int i = 0; i < ids.length; i++) {
            ids[i] = rows.get(i).id();
            states[i] = rows.get(i).state();
            expiries[i] = rows.get(i).keepUntilSeconds();
        }
        List<Object> values = new ArrayList<>(List.of(ids, states, expiries));
        values.addAll(List.of(condition));
        return Database.run(connection, sql, values.toArray());
    }

    private static String[] idsOf(Collection<Row> rows) {
        return rows.stream().map(row -> row.id).toArray(String[]::new);
    }
}
