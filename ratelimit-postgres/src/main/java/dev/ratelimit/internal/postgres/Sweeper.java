package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.sql.PreparedStatement;
import java.time.Duration;

/** Deletes expired rows, a few at a time. It skips those that are locked, so every node can sweep and none waits. */
public final class Sweeper implements Service {
    private static final String SUBJECT = "sweeper";
    private static final Duration INTERVAL = Duration.ofSeconds(5);
    private static final int ROWS_AT_ONCE = 500;

    private final Background background;
    private final StoreProblems problems;
    private final Periodic ticks = new Periodic("sweep", this::sweep);

    public Sweeper(Background background, StoreProblems problems) {
        this.background = background;
        this.problems = problems;
    }

    @Override
    public void start() {
        ticks.every(INTERVAL).runSoon();
    }

    private void sweep() {
        Schema schema = background.schema();
        // In brackets the time is read once, so that the index can be used.
        String nowMicros = "(SELECT " + Database.NOW_MICROS + ")";
        String sql = background.begin()
                + "WITH gone AS (DELETE FROM " + schema.buckets() + " WHERE id = ANY (ARRAY(SELECT id FROM "
                + schema.buckets() + " WHERE keep_until_seconds < " + nowMicros + " / 1000000"
                + " ORDER BY keep_until_seconds LIMIT " + ROWS_AT_ONCE
                + " FOR UPDATE SKIP LOCKED)) RETURNING 1) SELECT count(*) FROM gone;"
                + "DELETE FROM " + schema.nodes() + " WHERE node IN (SELECT node FROM " + schema.nodes()
                + " WHERE alive_until_millis < " + nowMicros + " / 1000 FOR UPDATE SKIP LOCKED); COMMIT";
        try {
            int deleted = background.run(connection -> {
                try (PreparedStatement statement = Database.run(connection, sql)) {
                    Database.nextRows(statement);
                    return Database.nextRow(statement).getInt(1);
                }
            });
            problems.resolved(SUBJECT);
            if (deleted == ROWS_AT_ONCE) {
                ticks.runSoon();
            }
        } catch (StoreUnavailableException e) {
            problems.reportLatest(SUBJECT, e, "Expired rows are not being deleted.");
        }
    }

    @Override
    public void close() {
        ticks.close();
    }
}
