package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The settings that a feature outside the core keeps with one rule. It is a record, so that a reload can tell whether a
 * rule has changed. The feature's behaviour is the rulebook's {@code Extension}.
 */
public interface RuleExtension {

    /** For a feature that counts one of the rule's limits by itself. The rule's key then has one source. */
    interface Counting extends RuleExtension {
        /** The limit that the feature counts, if it is among these. A single call may cost more than its size. */
        @Nullable
        Limit ownAmong(List<Limit> limits);
    }

    /** For a feature that divides the rule's limit between its callers. */
    interface Dividing extends RuleExtension {
        /** Tells those callers apart. Null if only their priority does. */
        @Nullable
        KeyPart sharedBy();

        boolean readsPlan();

        /** The plans that it names, in lower case, with the most favoured first. */
        List<String> plans();

        /** The routes that have a priority of their own. */
        List<Route> routes();
    }

    /** The feature's settings as the endpoint shows them: plain values, lists and maps, by the names of the JSON. */
    default Map<String, Object> describe() {
        return Map.of();
    }

    /** Refuses limits that the feature can't work with, whether the rule, an operator or a resolver gives them. */
    default void check(List<Limit> limits) {}
}
