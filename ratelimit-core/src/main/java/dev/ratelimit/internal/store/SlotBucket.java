package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Limit;
import org.jspecify.annotations.Nullable;

/** So many calls at once. Each holds one slot, whatever it costs. */
public record SlotBucket(
        String id,
        String policy,
        Limit limit,
        long maxWaitMicros,
        @Nullable Share share) implements LimitBucket {
    /** A slot lapses this long after its node last renewed it. */
    public static final long LIFE_MICROS = 15 * Limit.SECOND_MICROS;

    /** Nobody knows when work will end, so this is only a hint. */
    public static final long RETRY_MICROS = Limit.SECOND_MICROS;

    @Override
    public Kind kind() {
        return Kind.SLOTS;
    }

    @Override
    public SlotBucket with(Limit part, @Nullable Share newShare) {
        return new SlotBucket(id, policy, part, maxWaitMicros, newShare);
    }
}
