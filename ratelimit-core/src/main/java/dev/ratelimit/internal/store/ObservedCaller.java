package dev.ratelimit.internal.store;

import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Whom insight counts a claim for.
 *
 * @param name gives null if the caller's values may be secret
 * @param plan empty unless one of the rule's plans applied
 */
public record ObservedCaller(String digest, Supplier<@Nullable String> name, String plan, boolean isExempt) {

    /** For a call whose key had no value. It shows in the totals alone. */
    public static final ObservedCaller NOBODY = new ObservedCaller("", () -> null, "", false);

    public ObservedCaller exempt() {
        return new ObservedCaller(digest, name, plan, true);
    }
}
