package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Reveal;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Whom insight counts a claim for.
 *
 * @param name gives null if the caller's values may be secret
 * @param plan empty unless the caller is on one of the rule's plans
 * @param otherNames for a blocked caller, the further names under which an operator may look for the refusal
 */
public record ObservedCaller(
        String digest,
        Supplier<@Nullable String> name,
        String plan,
        boolean isExempt,
        List<ObservedCaller> otherNames) {

    /** For a call whose key had no value. It shows in the totals alone. */
    public static final ObservedCaller NOBODY = new ObservedCaller("", () -> null, "", false, List.of());

    /**
     * The name is built lazily, since few callers stay in a summary. A long value gets no name, so that the summary
     * doesn't keep it alive.
     */
    public static ObservedCaller of(Caller caller, String plan, Reveal reveal) {
        boolean hasName = caller.longestPartChars() <= Reveal.MAX_NAME_CHARS;
        return new ObservedCaller(
                caller.digest(), hasName ? () -> reveal.nameOf(caller.parts()) : NOBODY.name, plan, false, List.of());
    }

    public ObservedCaller exempt() {
        return new ObservedCaller(digest, name, plan, true, otherNames);
    }

    public ObservedCaller onPlan(String other) {
        return new ObservedCaller(digest, name, other, isExempt, otherNames);
    }

    public ObservedCaller alsoKnownAs(List<ObservedCaller> others) {
        return new ObservedCaller(digest, name, plan, isExempt, others);
    }
}
