package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.Reading;
import java.nio.LongBuffer;

/** One caller's use of one bucket, as of one instant. Times are in microseconds. */
public interface Usage {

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
            case FAIR_RATE -> new FairRate((FairBucket) bucket, now);
            case COUNTER, RECORD -> throw new IllegalArgumentException(bucket.kind() + " is stored as plain bytes");
            case FAIR_SLOTS -> new FairSlots((FairBucket) bucket, now);
        };
        return empty.at(bucket, now);
    }

    /** A copy brought up to the given time, under the bucket's present limit. This one stays as it is
     * until the copy is changed. They may share their entries, so a changed copy must take its place. */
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

    /** Returns the stamp that a refund must show. */
    long charge(long units, long slotId);

    void refund(long units, long stamp);

    /** The fields and their order are part of the stored format. */
    void writeTo(LongBuffer fields);

    /** Fills an unused one. */
    void readFrom(LongBuffer fields);

    /** How long a request charged now must wait for its turn. */
    default long delay() {
        return 0;
    }

    default void renew(long slotId) {}

    /** For a limit's fair shares: passes them the usage of the limit itself, before they are checked or changed. */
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
