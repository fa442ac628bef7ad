package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.OverridesVersion;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.time.MicroClock;
import java.math.BigInteger;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/** Overrides as rows, shared by a namespace's nodes. Their version is the sum of their stamps. */
public final class PostgresOverrides implements OverrideStore {
    private final Background background;
    private final String table;
    private final String namespaceTag;
    private final OverridesVersion version;
    private final @Nullable MicroClock applicationClock;

    public PostgresOverrides(
            Background background, String namespaceTag, Heartbeat heartbeat, @Nullable MicroClock applicationClock) {
        this.background = background;
        this.table = background.schema().overrides();
        this.namespaceTag = namespaceTag;
        this.version = new OverridesVersion(heartbeat);
        this.applicationClock = applicationClock;
    }

    private long nowMillis(PreparedStatement begun) throws SQLException {
        long databaseMicros = Database.nextRow(begun).getLong(1);
        return (applicationClock == null ? databaseMicros : applicationClock.nowMicros()) / 1000;
    }

    @Override
    public boolean put(Map<String, String> values, @Nullable Duration lifetime) {
        boolean written = background.run(connection -> write(connection, values, lifetime));
        version.written();
        return written;
    }

    /** Writers take turns, so that the bound is exact. Readers don't wait for them. */
    private boolean write(Connection connection, Map<String, String> values, @Nullable Duration lifetime)
            throws SQLException {
        long nowMillis;
        try (PreparedStatement begun =
                Database.run(connection, background.begin() + "LOCK " + table + " IN EXCLUSIVE MODE")) {
            nowMillis = nowMillis(begun);
        }
        String[] names = values.keySet().toArray(String[]::new);
        String sql = "DELETE FROM " + table + " WHERE namespace = ? AND (ends_at_millis <= ? OR name = ANY (?));"
                + "INSERT INTO " + table + " SELECT ?, name, value, ?::bigint, ? FROM unnest(?, ?) AS n (name, value);"
                + "SELECT count(*) FROM " + table + " WHERE namespace = ? AND name LIKE '% % %'";
        Long endsAtMillis = lifetime == null ? null : nowMillis + lifetime.toMillis();
        try (PreparedStatement statement = Database.run(
                connection,
                sql,
                namespaceTag,
                nowMillis,
                names,
                namespaceTag,
                endsAtMillis,
                ThreadLocalRandom.current().nextLong(),
                names,
                values.values().toArray(String[]::new),
                namespaceTag)) {
            boolean fits = Database.nextRow(statement).getLong(1) <= CAPACITY;
            Database.run(connection, fits ? "COMMIT" : "ROLLBACK").close();
            return fits;
        }
    }

    @Override
    public void remove(List<String> names) {
        String sql = background.begin() + "DELETE FROM " + table + " WHERE namespace = ? AND name = ANY (?); COMMIT";
        background.run(connection -> {
            Database.run(connection, sql, namespaceTag, names.toArray(String[]::new))
                    .close();
            return true;
        });
        version.written();
    }

    @Override
    public @Nullable Map<String, Entry> loadIfChanged() {
        if (!version.takeChange()) {
            return null;
        }
        return background.run(this::read);
    }

    private Map<String, Entry> read(Connection connection) throws SQLException {
        String sql = background.begin() + "SELECT name, value, ends_at_millis, stamp FROM " + table
                + " WHERE namespace = ?; COMMIT";
        try (PreparedStatement statement = Database.run(connection, sql, namespaceTag)) {
            long nowMillis = nowMillis(statement);
            Map<String, Entry> entries = new HashMap<>();
            BigInteger stamps = BigInteger.ZERO;
            for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                Long endsAtMillis = rows.getObject(3, Long.class);
                if (endsAtMillis == null || endsAtMillis > nowMillis) {
                    entries.put(
                            rows.getString(1),
                            new Entry(
                                    rows.getString(2),
                                    endsAtMillis == null ? null : Duration.ofMillis(endsAtMillis - nowMillis)));
                }
                stamps = stamps.add(BigInteger.valueOf(rows.getLong(4)));
            }
            version.seen(stamps.toString());
            return entries;
        }
    }
}
