package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import java.time.Duration;
import java.util.List;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What an annotation or code states about a call, in place of the rule's settings. Each is null where it states
 * nothing. The key and the cost are worked out only if the rule applies.
 *
 * @param plan empty for a caller who has none
 */
public record CallOptions(
        @Nullable Supplier<List<Caller.Value>> key,
        @Nullable LongSupplier cost,
        @Nullable String plan,
        @Nullable Duration maxWait) {
    public static final CallOptions OF_THE_RULE = new CallOptions(null, null, null, null);

    /**
     * As a plan, it means none, but only because code named a caller and said nothing of their plan. No plan's name is
     * blank.
     */
    public static final String PLAN_NOT_GIVEN = " ";

    CallOptions withKey(Supplier<List<Caller.Value>> other) {
        return new CallOptions(other, cost, plan, maxWait);
    }
}
