package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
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

    /**
     * The name is built lazily, since few callers stay in a summary. A long value gets no name, so that the summary
     * doesn't keep it alive.
     */
    public static ObservedCaller of(Caller caller, String plan, Reveal reveal) {
        boolean hasName = caller.longestPartChars() <= Reveal.MAX_NAME_CHARS;
        return new ObservedCaller(
                caller.digest(), hasName ? () -> reveal.nameOf(caller.parts()) : NOBODY.name, plan, false);
    }

    public ObservedCaller exempt() {
        return new ObservedCaller(digest, name, plan, true);
    }
}
