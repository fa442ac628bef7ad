package dev.ratelimit.internal.postgres;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The rows as one connection last saw them. Any copy may be stale. The least recently used make room for others. */
final class RowCache {
    /** About 40,000 token buckets. */
    static final int MAX_BYTES = 10 << 20;

    // The id, the map's entry and the objects' headers.
    private static final int OVERHEAD_BYTES = 200;

    private final Map<String, StoredRow> copies = new LinkedHashMap<>(16, 0.75f, true);
    private long bytes;

    @Nullable
    StoredRow get(String id) {
        return copies.get(id);
    }

    /** Gives the copy that it replaces. */
    @Nullable
    StoredRow put(StoredRow row) {
        StoredRow replaced = copies.put(row.id(), row);
        bytes += bytesOf(row) - (replaced == null ? 0 : bytesOf(replaced));
        while (bytes > MAX_BYTES) {
            Iterator<StoredRow> eldest = copies.values().iterator();
            bytes -= bytesOf(eldest.next());
            eldest.remove();
        }
        return replaced;
    }

    private static int bytesOf(StoredRow row) {
        return OVERHEAD_BYTES + row.state().length;
    }
}
