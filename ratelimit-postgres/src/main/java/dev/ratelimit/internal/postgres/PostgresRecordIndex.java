package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Reads records along the primary key, each page in a short transaction that locks nothing. */
public record PostgresRecordIndex(
        Background background, @Nullable MicroClock applicationClock) implements RecordIndex {
    @Override
    public Page page(String id, @Nullable String counterId, String after) {
        String table = background.schema().buckets();
        int prefixChars = Row.ofRecord(id, "").length();
        String sql = background.begin() + "SELECT r.id, r.state, (SELECT c.state FROM " + table
                + " c WHERE c.id = substr(r.id, " + (prefixChars + 1) + ") || ?) FROM " + table
                + " r WHERE r.id > ? AND r.id < ? ORDER BY r.id LIMIT " + PAGE_SIZE + "; COMMIT";
        return background.run(connection -> {
            // No character of a digest comes after the tilde.
            try (PreparedStatement statement = Database.run(
                    connection,
                    sql,
                    Row.idOf("", counterId == null ? "~" : counterId),
                    Row.ofRecord(id, after),
                    Row.ofRecord(id, "~"))) {
                long databaseMicros = Database.nextRow(statement).getLong(1);
                long nowMicros = applicationClock == null ? databaseMicros : applicationClock.nowMicros();
                SortedMap<String, StoredRecord> byCaller = new TreeMap<>();
                for (ResultSet rows = Database.nextRows(statement); rows.next(); ) {
                    byte[] counter = requireNonNullElse(rows.getBytes(3), StoredRecord.NONE);
                    byCaller.put(
                            rows.getString(1).substring(prefixChars),
                            new StoredRecord(nowMicros, 0, counter, rows.getBytes(2)));
                }
                return Page.of(byCaller);
            }
        });
    }
}
