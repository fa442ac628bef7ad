package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;
import java.time.ZoneId;
import java.time.ZoneOffset;
import org.jspecify.annotations.Nullable;

/** The bucket of one of a rule's limits, which has a quota to show and can be divided between nodes or regions. */
public sealed interface LimitBucket extends Bucket permits RateBucket, SlotBucket, CounterBucket {
    /** The global limit that a bucket is part of, and the id under which a caller's moved share is stored. */
    record Share(String id, Limit whole) {}

    static LimitBucket of(String id, String policy, Kind kind, Limit limit, long maxWaitMicros, ZoneId zone) {
        return kind == Kind.SLOTS
                ? new SlotBucket(id, policy, limit, maxWaitMicros, null)
                : new RateBucket(id, policy, kind, limit, maxWaitMicros, zone, null);
    }

    /** A limit of zero that is stored nowhere, for a refusal that a node gives by itself. */
    static LimitBucket closed(String policy) {
        return of("", policy, Kind.TOKEN_BUCKET, new Limit(0, 0, Limit.SECOND_MICROS, 0), 0, ZoneOffset.UTC);
    }

    /** A limit that refuses nothing. */
    static LimitBucket open(String policy) {
        return of("", policy, Kind.TOKEN_BUCKET, Limit.BOUNDLESS, 0, ZoneOffset.UTC);
    }

    /** Its name in headers. */
    String policy();

    long maxWaitMicros();

    /** Set if this region's part of the limit can move. */
    @Nullable
    Share share();

    LimitBucket with(Limit part, @Nullable Share share);

    default LimitBucket withSize(long count, long burst) {
        return with(limit().withSize(count, burst), share());
    }
}
