package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import java.nio.LongBuffer;

/**
 * One caller's use of one bucket, as of one instant. Times are in microseconds.
 *
 * <p>Beside counting, every algorithm has four duties, which {@code StoreContract} checks.
 *
 * <ul>
 * <li>The units that were used stay used when the limit's count is edited. So store units, and not only a time.
 * <li>A charge may exceed the limit, as when a cost is settled. The caller is then in debt.
 * <li>A refund gives nothing if its units have stopped counting meanwhile. Its stamp says when they were charged.
 * <li>A clock that steps back gives no units.
 * </ul>
 */
public interface Usage {

    /** A bucket of a feature outside the core, which brings its own algorithm. */
    interface Factory {
        Usage unused(long now);
    }

    /** The usage of a caller who has no state. */
    static Usage unused(Bucket bucket, long now) {
        Usage empty = switch (bucket.kind()) {
            case TOKEN_BUCKET -> new TokenBucket(bucket, now);
            case FIXED_WINDOW -> new FixedWindow(bucket, now);
            case SLIDING_WINDOW -> new SlidingWindow(bucket, now);
            case SLIDING_LOG -> new SlidingLog(bucket, now);
            case LEAKY_BUCKET -> new LeakyBucket(bucket, now);
            case SLOTS, MARKS -> new Slots(bucket, now);
            case BAN -> new Ban(bucket, now);
            case FAIR_RATE, FAIR_SLOTS -> ((Factory) bucket).unused(now);
            case COUNTER, RECORD -> throw new IllegalArgumentException(bucket.kind() + " is stored as plain bytes");
        };
        return empty.at(bucket, now);
    }

    /**
     * Gives a copy that is brought up to the given time, under the bucket's present limit. The two may share their
     * entries, so a copy that is changed must take the place of this one.
     */
    Usage at(Bucket bucket, long now);

    /**
     * Becomes the same as a copy of itself that was changed, or returns false if the copy must be stored in its place.
     * Overwriting a few numbers is cheaper for the garbage collector than keeping a new object.
     */
    default boolean takeOver(Usage changed) {
        return false;
    }

    /** Zero if the cost fits now. The cost is at most the burst. */
    long waitFor(long cost);

    long remaining();

    /** Until the quota is whole, which is also how long the state must be kept. */
    long untilWhole();

    /** Returns the stamp that a refund must show. A slot's stamp is its id, which other buckets ignore. */
    long charge(long units, long slotId);

    void refund(long units, long stamp);

    /** The fields and their order are part of the stored format. There may be eight, and four more for each entry. */
    void writeTo(LongBuffer fields);

    /** Fills an unused one. */
    void readFrom(LongBuffer fields);

    /** The longest that a unit can go on counting after it was spent. A region waits so long before it lends it again. */
    default long horizonMicros(RateBucket rate) {
        return rate.limit().periodMicros();
    }

    /** Whether units come back one by one, and not as a window or an entry ends. Lua has it as {@code is_bucket}. */
    default boolean isBucket() {
        return false;
    }

    /** How long a request charged now must wait for its turn. */
    default long delay() {
        return 0;
    }

    default void renew(long slotId) {}

    /** For a {@code ShareBucket}: passes it the usage of the limit itself, before it is checked or changed. */
    default void follow(Usage whole) {}

    /** Tells it that it has refused a request. */
    default void noteRefusal() {}

    /** Whether its state has changed in a way that must be saved even if nothing is charged. */
    default boolean isDirty() {
        return false;
    }

    /** How many entries it keeps beside its fixed part. */
    default int size() {
        return 0;
    }

    default Reading.Fit fit(Limit limit, long amount) {
        if (limit.count() == 0 || amount > limit.burst()) {
            return Reading.Fit.NEVER;
        }
        return waitFor(amount) == 0 ? Reading.Fit.NOW : Reading.Fit.LATER;
    }

    /** This usage as the answer to a request for {@code amount}. */
    default Reading reading(Limit limit, long now, Reading.Fit fit, long amount, long delayMicros, long stamp) {
        long remaining = remaining();
        long awaited = fit == Reading.Fit.NOW ? Math.max(0, remaining) + 1 : amount;
        long wait = fit == Reading.Fit.NEVER || awaited > limit.burst() ? 0 : waitFor(awaited);
        return new Reading(fit, limit.count(), limit.burst(), remaining, wait, now + untilWhole(), delayMicros, stamp);
    }
}
