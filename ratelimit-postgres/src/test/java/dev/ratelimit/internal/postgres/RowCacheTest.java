package dev.ratelimit.internal.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RowCacheTest {
    private final RowCache cache = new RowCache();

    private void put(String id, int bytes) {
        cache.put(new StoredRow(id, true, new byte[bytes], 0));
    }

    @Test
    void theLeastRecentlyUsedCopyMakesRoom() {
        Stream.of("a", "b", "b", "b").forEach(id -> put(id, RowCache.MAX_BYTES / 3));
        assertThat(cache.get("a")).isNotNull();
        put("c", RowCache.MAX_BYTES / 3);
        assertThat(Stream.of("a", "b", "c").filter(id -> cache.get(id) != null)).containsExactly("a", "c");
    }

    @Test
    void aRowLargerThanTheCacheIsNotKept() {
        put("a", RowCache.MAX_BYTES);
        assertThat(cache.get("a")).isNull();
    }
}
