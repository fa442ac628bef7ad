package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.shared.PartIndexStore;
import dev.ratelimit.internal.store.FoundCaller;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.ArrayList;
import java.util.List;

/** An empty row among the buckets for each member of a list, so that the sweeper deletes it in time. */
public record PostgresPartIndex(Background background) implements PartIndexStore {
    private static final String NOW_SECONDS = Database.NOW_MICROS + " / 1000000";

    /** Part of the stored format. */
    private static String prefixOf(String list) {
        return list + "+";
    }

    @Override
    public void add(List<Entry> entries) {
        String sql = background.begin() + "INSERT INTO " + background.schema().buckets()
                + " AS b SELECT id, '', seconds + " + NOW_SECONDS + " FROM unnest(?, ?) AS n (id, seconds)"
                + " ON CONFLICT (id) DO UPDATE"
                + " SET keep_until_seconds = greatest(b.keep_until_seconds, excluded.keep_until_seconds); COMMIT";
        background.run(connection -> {
            Database.run(
                            connection,
                            sql,
                            entries.stream()
                                    .map(entry -> prefixOf(entry.list()) + entry.member())
                                    .toArray(String[]::new),
                            entries.stream().mapToLong(Entry::seconds).toArray())
                    .close();
            return true;
        });
    }

    @Override
    public List<String> members(String list) {
        String prefix = prefixOf(list);
        String sql =
                background.begin() + "SELECT id FROM " + background.schema().buckets()
                        + " WHERE id > ? AND id < ? AND keep_until_seconds >= " + NOW_SECONDS
                        + " ORDER BY keep_until_seconds DESC LIMIT " + FoundCaller.MAX + "; COMMIT";
        return background.run(connection -> {
            // No character of a digest comes after the tilde.
            try (PreparedStatement statement = Database.run(connection, sql, prefix, prefix + "~")) {
                Database.nextRows(statement);
                List<String> members = new ArrayList<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    members.add(rows.getString(1).substring(prefix.length()));
                }
                return members;
            }
        });
    }
}
