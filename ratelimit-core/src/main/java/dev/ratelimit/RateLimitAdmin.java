package dev.ratelimit;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Changes rules and callers' limits on all running nodes, as the actuator's endpoints do. Inject it as a bean.
 *
 * <p>Name a caller by a key source and a value, such as {@code user=alice}, {@code ip=203.0.113.0/24} or {@code
 * key=customer-7}. If {@code expiresIn} is null, a change lasts until you undo it. The limiter logs each change, with
 * the logged-in user as its author.
 *
 * <p>Every method blocks, and its change is in force on this node when it returns. For a wrong argument, it throws
 * {@link IllegalArgumentException} and changes nothing. While the store is down, it throws {@link
 * IllegalStateException}.
 *
 * <pre>{@code
 * admin.changeRule("api", Map.of("plans." + plan, limits), null, "new price list");
 * }</pre>
 */
public interface RateLimitAdmin {

    /**
     * Changes some settings of a rule, or creates the rule if it doesn't exist.
     *
     * @param settings the new values, by their names in the YAML, such as {@code plans.team}. A null value undoes an
     *     earlier change of that setting.
     * @return the rule's new version
     */
    long changeRule(
            String rule, Map<String, ? extends @Nullable Object> settings, @Nullable Duration expiresIn, String reason);

    /**
     * Changes a rule only if nobody has changed it since the given version. A rule that was never changed has the
     * version 0.
     *
     * @throws java.util.ConcurrentModificationException if that is not the latest version
     */
    long changeRule(
            String rule,
            long version,
            Map<String, ? extends @Nullable Object> settings,
            @Nullable Duration expiresIn,
            String reason);

    /**
     * Brings back an earlier version of a rule. Version 0 is the rule as you configured it.
     *
     * @return the rule's new version
     */
    long restoreRule(String rule, long version, String reason);

    /**
     * Gives one caller limits of their own under a rule.
     *
     * @param limit such as {@code 100/min, 5000/day}, or null to take the override back
     */
    void override(String rule, String caller, @Nullable String limit, @Nullable Duration expiresIn, String reason);

    /** Refuses a caller under every rule. If they already have a block that lasts longer, that block stays. */
    default void block(String caller, @Nullable Duration expiresIn, String reason) {
        block(List.of(caller), expiresIn, reason);
    }

    /** Blocks up to 10,000 callers. If the store fails halfway, only some are blocked, and you can repeat the call. */
    void block(Collection<String> callers, @Nullable Duration expiresIn, String reason);

    /**
     * Stops the limiter from refusing a caller for their limits. They are still counted and billed, and rules against
     * password guessing still apply. If they already have an exemption that lasts longer, that exemption stays.
     */
    default void exempt(String caller, @Nullable Duration expiresIn, String reason) {
        exempt(List.of(caller), expiresIn, reason);
    }

    /** Exempts up to 10,000 callers. */
    void exempt(Collection<String> callers, @Nullable Duration expiresIn, String reason);

    /**
     * Removes a caller's block or exemption, and returns whether they had one. If they have both, use {@link
     * #lift(String, String)}.
     */
    boolean lift(String caller);

    /** Removes only a caller's block or only their exemption. The action is {@code block} or {@code exempt}. */
    boolean lift(String caller, String action);

    /** Clears a caller's count and ban under a rule. What is billed stays. */
    void reset(String rule, String caller);

    /**
     * Erases a caller's counts, overrides, blocks, exemptions and name, under all rules. If the store fails meanwhile, repeat
     * the call.
     *
     * @throws IllegalArgumentException also for a billed customer with credit or a running period, who needs {@link Billing#forget}
     */
    default void forget(String caller) {
        forget(List.of(caller));
    }

    /** The same for up to 10,000 callers. */
    void forget(Collection<String> callers);
}
