package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * What an annotation or code states about a call, in place of the rule's settings. By default that is nothing. The key
 * and the cost are asked for only if they are stated and needed, and then once, since they may come from expressions.
 */
public interface CallOptions {

    CallOptions OF_THE_RULE = new CallOptions() {};

    /**
     * As a plan, it means none, but only because code named a caller and said nothing of their plan. No plan's name is
     * blank.
     */
    String PLAN_NOT_GIVEN = " ";

    default boolean statesKey() {
        return false;
    }

    default Caller statedKey(Callers callers) {
        throw new IllegalStateException("No key is stated");
    }

    default boolean statesCost() {
        return false;
    }

    default long statedCost() {
        throw new IllegalStateException("No cost is stated");
    }

    /** Empty for a caller who has none. */
    default @Nullable String statedPlan() {
        return null;
    }

    default @Nullable Duration statedMaxWait() {
        return null;
    }
}
