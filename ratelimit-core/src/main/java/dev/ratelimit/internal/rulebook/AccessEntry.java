package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.KeySource;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * An operator's block or exemption of one caller, which applies under all rules.
 *
 * @param caller as the entry names them, so it may be a range or one part of a key
 * @param endsAtMicros on the interval clock, or {@link CallerTable#NEVER}
 */
public record AccessEntry(Caller caller, Action action, long endsAtMicros) {

    public enum Action {
        BLOCK,
        EXEMPT
    }

    /**
     * What to read of a call in order to tell whether it is this caller's.
     *
     * @param sources empty if only the digest or a key from code is known
     * @param prefixBits above zero for a range of addresses
     */
    public record Shape(List<KeySource> sources, int prefixBits) {

        public static final Shape UNKNOWN = new Shape(List.of(), 0);

        public boolean needsSecurity() {
            return sources.stream().anyMatch(KeySource::needsSecurity);
        }
    }

    /** A block wins over an exemption, and a longer entry over a shorter one. */
    static @Nullable AccessEntry stricter(@Nullable AccessEntry one, @Nullable AccessEntry other) {
        if (one == null || other == null) {
            return one == null ? other : one;
        }
        boolean wins = one.action == other.action ? one.endsAtMicros >= other.endsAtMicros : one.action == Action.BLOCK;
        return wins ? one : other;
    }
}
