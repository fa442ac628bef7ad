package dev.ratelimit.internal.rule;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** The settings of a feature that counts one of a rule's limits by itself. Its behaviour is the rulebook's {@code Extension}. */
public interface RuleExtension {
    /** Refuses limits that the feature can't work with. */
    void check(List<Limit> limits);

    /** The limit that the feature counts, if it is among these. A single call may cost more than its size. */
    @Nullable
    Limit ownAmong(List<Limit> limits);
}
