package dev.ratelimit.internal.store;

import static java.util.concurrent.CompletableFuture.completedFuture;

import java.util.Collection;
import java.util.SortedMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Lists all records that have one id, apart from the requests' commands and without locks. */
public interface RecordIndex {
    int PAGE_SIZE = 200;

    /** {@code last} is where the next page goes on, or null if there is none. A listed record may be missing. */
    record Page(
            SortedMap<String, StoredRecord> byCaller,
            @Nullable String last) {
        public static Page of(SortedMap<String, StoredRecord> byCaller) {
            return new Page(byCaller, byCaller.size() < PAGE_SIZE ? null : byCaller.lastKey());
        }
    }

    /**
     * The records after the given caller, which is empty at first. It blocks, and throws
     * {@link StoreUnavailableException}.
     */
    Page page(String id, @Nullable String counterId, String after);

    /**
     * For a store that can't scan its keys. Call it before a record is written that lives longer than it was listed
     * for.
     */
    default CompletableFuture<?> add(String id, String caller, long untilMicros) {
        return completedFuture(true);
    }

    /** Takes records that are gone off the list of a store that can't scan its keys. */
    default CompletableFuture<?> remove(String id, Collection<String> callers) {
        return completedFuture(true);
    }
}
