package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.Limit;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.UUID;

/**
 * Numbers the batches of one connection. Each that commits writes its number to a row of the connection's own, so a node that got no
 * answer can find out whether the commit has landed, even after a restart of the database or a failover.
 */
record Receipt(String series, long number) {
    static final long LIFE_SECONDS = 3600;

    // While any long transaction is open, PostgreSQL keeps every version of a row and reads through them all. So the
    // numbers move on to a new row after this many.
    private static final int NUMBERS_PER_ROW = 4096;

    private static final byte VERSION = 1;

    static Receipt ofNewSeries() {
        return new Receipt(UUID.randomUUID().toString(), 0);
    }

    Receipt next() {
        return new Receipt(series, number + 1);
    }

    /** Part of the stored format. */
    String rowId() {
        return "receipt-" + series + "." + number / NUMBERS_PER_ROW;
    }

    byte[] bytes() {
        return ByteBuffer.allocate(1 + Long.BYTES).put(VERSION).putLong(number).array();
    }

    /**
     * The answer is final. This waits for a transaction that holds the row, and then changes the row's expiry, so that
     * a statement that is still on its way finds its copy stale.
     */
    boolean hasLanded(Database database, Connection connection) throws SQLException {
        String sql = database.begin(database.lockWaitMillis()) + "INSERT INTO "
                + database.schema().buckets() + " AS old VALUES (?, '', " + Database.NOW_MICROS + " / "
                + Limit.SECOND_MICROS + " + " + LIFE_SECONDS + ") ON CONFLICT (id)"
                + " DO UPDATE SET keep_until_seconds = old.keep_until_seconds + 1 RETURNING state >= ?; COMMIT";
        try (PreparedStatement statement = Database.run(connection, sql, rowId(), bytes())) {
            Database.nextRows(statement);
            return Database.nextRow(statement).getBoolean(1);
        }
    }
}
