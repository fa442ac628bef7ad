package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.shared.HeartbeatStore;
import dev.ratelimit.internal.store.ChangeHost;
import dev.ratelimit.internal.store.ChangeStore;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

public record PostgresHeartbeatStore(Background background, String namespaceTag) implements HeartbeatStore {
    @Override
    public StoreName store() {
        return StoreName.POSTGRES;
    }

    /** The witness is a row among the buckets, so that it goes when they do. */
    @Override
    public Beat beat(String nodeId, Duration life, Duration witnessLife) {
        Schema schema = background.schema();
        String nowMillis = Database.NOW_MICROS + " / 1000";
        String witnessId = namespaceTag + ":witness";
        String sql = background.begin()
                + "INSERT INTO " + schema.nodes() + " VALUES (?, ?, " + nowMillis
                + " + ?) ON CONFLICT (namespace, node) DO UPDATE SET alive_until_millis = excluded.alive_until_millis;"
                + "INSERT INTO " + schema.buckets() + " VALUES (?, convert_to(" + nowMillis + " || ':' || ?, 'UTF8'), "
                + nowMillis + " / 1000 + ?) ON CONFLICT DO NOTHING;"
                + "SELECT (SELECT count(*) FROM " + schema.nodes() + " WHERE namespace = ? AND alive_until_millis > "
                + nowMillis + "),"
                + " (SELECT encode(state, 'escape') FROM " + schema.buckets() + " WHERE id = ?),"
                + " (SELECT coalesce(sum(stamp)::text, '') FROM " + schema.overrides() + " WHERE namespace = ?),"
                + " (SELECT count(*) FROM " + schema.nodes() + " WHERE namespace = ? AND alive_until_millis > "
                + nowMillis + " AND node NOT LIKE '" + FORMAT_PREFIX + "%'),"
                + " coalesce((SELECT value FROM " + schema.overrides() + " WHERE namespace = ? AND name = '"
                + ChangeStore.HEAD + "'), ''); COMMIT";
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(
                    connection,
                    sql,
                    namespaceTag,
                    nodeId,
                    life.toMillis(),
                    witnessId,
                    nodeId,
                    witnessLife.toSeconds(),
                    namespaceTag,
                    witnessId,
                    namespaceTag,
                    namespaceTag,
                    namespaceTag + PostgresChanges.VALUES)) {
                Database.nextRows(statement);
                ResultSet row = Database.nextRow(statement);
                return new Beat(
                        Math.max(1, row.getInt(1)),
                        row.getInt(4),
                        row.getString(2),
                        new ChangeHost.Versions(row.getString(5), row.getString(3)));
            }
        });
    }

    /** Reads the heartbeat without joining it. */
    public List<String> liveNodes() {
        String sql = "SELECT node FROM " + background.schema().nodes()
                + " WHERE namespace = ? AND alive_until_millis > " + Database.NOW_MICROS + " / 1000";
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, namespaceTag);
                    ResultSet rows = statement.getResultSet()) {
                List<String> nodes = new ArrayList<>();
                while (rows.next()) {
                    nodes.add(rows.getString(1));
                }
                return nodes;
            }
        });
    }
}
