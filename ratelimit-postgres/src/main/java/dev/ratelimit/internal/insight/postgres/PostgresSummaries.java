package dev.ratelimit.internal.insight.postgres;

import dev.ratelimit.internal.insight.SummaryStore;
import dev.ratelimit.internal.postgres.Background;
import dev.ratelimit.internal.postgres.Database;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A row among the buckets for each rule, slot and node, so that the sweeper deletes it in time. */
public record PostgresSummaries(Background background) implements SummaryStore {

    /** Part of the stored format. */
    private static String prefixOf(Slot slot) {
        return slot.ruleTag() + "." + slot.name() + ".";
    }

    @Override
    public void put(String node, List<Item> items) {
        String sql = background.begin() + "INSERT INTO " + background.schema().buckets()
                + " SELECT id, state, seconds + " + Database.NOW_MICROS
                + " / 1000000 FROM unnest(?, ?, ?) AS n (id, state, seconds)"
                + " ON CONFLICT (id) DO UPDATE SET state = excluded.state, keep_until_seconds = excluded.keep_until_seconds; COMMIT";
        background.run(connection -> {
            Database.run(
                            connection,
                            sql,
                            items.stream()
                                    .map(item -> prefixOf(item.slot()) + node)
                                    .toArray(String[]::new),
                            items.stream().map(Item::summary).toArray(byte[][]::new),
                            items.stream()
                                    .mapToLong(item -> item.life().toSeconds())
                                    .toArray())
                    .close();
            return true;
        });
    }

    @Override
    public List<byte[]> read(Slot slot) {
        String sql = background.begin() + "SELECT state FROM "
                + background.schema().buckets() + " WHERE id > ? AND id < ?; COMMIT";
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, prefixOf(slot), prefixOf(slot) + "~")) {
                Database.nextRows(statement);
                List<byte[]> summaries = new ArrayList<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    summaries.add(rows.getBytes(1));
                }
                return summaries;
            }
        });
    }

    @Override
    public List<Slot> stored(List<Slot> slots) {
        String tag = slots.get(0).ruleTag();
        String sql = background.begin() + "SELECT DISTINCT split_part(id, '.', 2) FROM "
                + background.schema().buckets() + " WHERE id > ? AND id < ?; COMMIT";
        return background.run(connection -> {
            try (PreparedStatement statement = Database.run(connection, sql, tag + ".", tag + ".~")) {
                Database.nextRows(statement);
                Set<String> names = new HashSet<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    names.add(rows.getString(1));
                }
                return slots.stream()
                        .filter(slot -> names.contains(slot.name()))
                        .toList();
            }
        });
    }

    @Override
    public void replace(Slot slot, byte[] read, byte[] changed) {
        String sql = background.begin() + "UPDATE " + background.schema().buckets()
                + " SET state = ? WHERE id > ? AND id < ? AND state = ?; COMMIT";
        background.run(connection -> {
            Database.run(connection, sql, changed, prefixOf(slot), prefixOf(slot) + "~", read)
                    .close();
            return true;
        });
    }
}
