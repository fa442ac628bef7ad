package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.store.OverrideStore;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Value;

/**
 * A namespace's changes, and its overrides in format 1. All are rows of one table, and are told apart by the end of their
 * column {@code namespace}. A line's key is its row's name, so the primary key keeps the lines in order.
 */
public record PostgresChanges(
        Background background,
        String namespaceTag,
        @Nullable MicroClock applicationClock) implements ChangeStore, OverrideStore {

    static final String VALUES = ":changes";
    private static final String LINES = ":changes-log";

    private String table() {
        return background.schema().overrides();
    }

    /**
     * The rows of a list of names, each by a look-up of its own. With {@code name = ANY}, a planner that takes the table for
     * small would read the whole namespace.
     */
    private String named() {
        return "unnest(?::text[]) AS wanted (name), LATERAL (SELECT ctid, value FROM " + table()
                + " WHERE namespace = ? AND name = wanted.name LIMIT 1) AS found";
    }

    private String removal() {
        return "DELETE FROM " + table() + " WHERE ctid = ANY (ARRAY(SELECT found.ctid FROM " + named() + "));";
    }

    private String insertion() {
        return "INSERT INTO " + table() + " SELECT ?, name, value, nullif(ends, 0), ?"
                + " FROM unnest(?::text[], ?::text[], ?::bigint[]) AS given (name, value, ends) ON CONFLICT (namespace, name)"
                + " DO UPDATE SET value = excluded.value, ends_at_millis = excluded.ends_at_millis, stamp = excluded.stamp;";
    }

    @Override
    public Reply read(List<String> names, Range range) {
        // One statement, so that all is read from one snapshot.
        String sql = background.begin() + "SELECT false, wanted.name, found.value FROM " + named()
                + " UNION ALL (SELECT true, name, value FROM " + table()
                + " WHERE namespace = ? AND name >= ? AND name < ? ORDER BY name LIMIT " + range.limit() + "); COMMIT";
        Object[] arguments = {array(names), namespaceTag + VALUES, namespaceTag + LINES, range.from(), range.until()};
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, arguments)) {
                long nowMicros = Database.nextRow(statement).getLong(1);
                Map<String, String> values = new HashMap<>();
                List<String> lines = new ArrayList<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    if (rows.getBoolean(1)) {
                        lines.add(rows.getString(2) + " " + rows.getString(3));
                    } else {
                        values.put(rows.getString(2), rows.getString(3));
                    }
                }
                Collections.sort(lines);
                return new Reply(applicationClock == null ? nowMicros : applicationClock.nowMicros(), values, lines);
            }
        });
    }

    @Override
    public boolean write(Write write) {
        return background.run(connection -> {
            if (!replaceHead(connection, write)) {
                Database.run(connection, "ROLLBACK").close();
                return false;
            }
            Database.run(
                            connection,
                            insertion() + insertion() + removal() + removal() + "COMMIT",
                            namespaceTag + VALUES,
                            0L,
                            array(write.values().keySet()),
                            array(write.values().values()),
                            new long[0],
                            namespaceTag + LINES,
                            0L,
                            words(write.lines(), 0),
                            words(write.lines(), 1),
                            new long[0],
                            array(write.removedNames()),
                            namespaceTag + VALUES,
                            words(write.removedLines(), 0),
                            namespaceTag + LINES)
                    .close();
            return true;
        });
    }

    /** Begins the transaction. The head's row stays locked until its end, so writers take turns and readers don't wait. */
    private boolean replaceHead(Connection connection, Write write) throws SQLException {
        String sql = write.expectedHead().isEmpty()
                ? "INSERT INTO " + table()
                        + " (value, namespace, name, stamp) VALUES (?, ?, ?, length(?)) ON CONFLICT DO NOTHING"
                : "UPDATE " + table() + " SET value = ? WHERE namespace = ? AND name = ? AND value = ?";
        try (PreparedStatement statement = Database.run(
                connection,
                background.begin() + sql + " RETURNING 1",
                write.head(),
                namespaceTag + VALUES,
                HEAD,
                write.expectedHead())) {
            Database.nextRows(statement);
            return Database.nextRows(statement).next();
        }
    }

    private static String[] array(Collection<String> texts) {
        return texts.toArray(String[]::new);
    }

    /** The key or the text of each line. */
    private static String[] words(List<String> lines, int which) {
        return lines.stream().map(line -> line.split(" ", 2)[which]).toArray(String[]::new);
    }

    /** The version of format 1 is the sum of its stamps. */
    @Override
    public Contents readOverrides() {
        String sql = background.begin() + "SELECT name, value, ends_at_millis, sum(stamp) OVER () FROM " + table()
                + " WHERE namespace = ?; COMMIT";
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, namespaceTag)) {
                Database.nextRows(statement);
                String version = "";
                Map<String, Value> byName = new HashMap<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    byName.put(rows.getString(1), new Value(rows.getString(2), rows.getLong(3)));
                    version = rows.getString(4);
                }
                return new Contents(version, byName);
            }
        });
    }

    @Override
    public void writeOverrides(Map<String, Value> values, List<String> removed) {
        Object[] arguments = {
            namespaceTag,
            ThreadLocalRandom.current().nextLong(),
            array(values.keySet()),
            values.values().stream().map(Value::text).toArray(String[]::new),
            values.values().stream().mapToLong(Value::endsAtMillis).toArray(),
            array(removed),
            namespaceTag
        };
        background.run(connection -> {
            Database.run(connection, background.begin() + insertion() + removal() + "COMMIT", arguments)
                    .close();
            return true;
        });
    }
}
