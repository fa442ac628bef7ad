package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What a store keeps one piece of state for, for each caller: a rate, a concurrency limit, a ban, the shares of a
 * limit, requests in flight, a bounded counter or a record.
 */
public sealed interface Bucket permits LimitBucket, BanBucket, ShareBucket, InFlightBucket, Increment, RecordAccess {
    /** The names go into bucket ids, so they can never change. An algorithm's also names its Lua file. Their order means nothing. */
    enum Kind {
        TOKEN_BUCKET,
        FIXED_WINDOW,
        SLIDING_WINDOW,
        SLIDING_LOG,
        LEAKY_BUCKET,
        SLOTS,
        BAN,
        FAIR_RATE,
        FAIR_SLOTS,
        /** Requests in flight. */
        MARKS,
        COUNTER,
        RECORD;

        private static final Set<Kind> WITH_BURST = Stream.of(Algorithm.values())
                .filter(Algorithm::hasBurst)
                .map(Kind::of)
                .collect(Collectors.toUnmodifiableSet());

        /** As {@link Algorithm#hasBurst}. */
        public boolean hasBurst() {
            return WITH_BURST.contains(this);
        }

        public static Kind of(Algorithm algorithm, Limit limit) {
            return limit.isConcurrent() ? SLOTS : of(algorithm);
        }

        public static Kind of(Algorithm algorithm) {
            return switch (algorithm) {
                case TOKEN_BUCKET -> TOKEN_BUCKET;
                case FIXED_WINDOW -> FIXED_WINDOW;
                case SLIDING_WINDOW -> SLIDING_WINDOW;
                case SLIDING_LOG -> SLIDING_LOG;
                case LEAKY_BUCKET -> LEAKY_BUCKET;
            };
        }
    }

    /**
     * The id is derived from the rule, kind and period. It leaves out the count, so that usage is kept when the count
     * is edited.
     */
    String id();

    Kind kind();

    /** Its size and period, as a backend is told them. */
    Limit limit();

    /** Whether no amount of waiting would make room for this cost. */
    default boolean neverFits(long cost) {
        return limit().count() == 0 || amountFor(cost) > limit().burst();
    }

    /** What a call of this cost takes from it. */
    default long amountFor(long cost) {
        return 1;
    }
}
