package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What billing needs of one store.
 *
 * @param intervalClock never steps, unless the application's own clock is the store's
 * @param earlierNodes how many live nodes write format 1, or a negative number while that is not known
 * @param address where the store is, with no secret
 * @param table null if nobody could query it
 */
public record BillingStore(
        Store store,
        RecordIndex index,
        IntSupplier nodes,
        MicroClock timeOfDay,
        MicroClock intervalClock,
        IntSupplier earlierNodes,
        BooleanSupplier isDegraded,
        String address,
        @Nullable StatementTable table) {
    boolean isShared() {
        return store.source() != Verdict.Source.MEMORY;
    }
}
