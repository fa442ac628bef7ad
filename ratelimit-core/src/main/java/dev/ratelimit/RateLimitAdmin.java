package dev.ratelimit;

import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Changes rules and callers' limits on all nodes while they run, as the actuator's endpoints do. Inject it as a bean.
 *
 * <p>A caller is written as at the endpoints, such as {@code user=alice}, {@code ip=203.0.113.0/24} or {@code key=customer-7}.
 * A change with no {@code expiresIn} stands until it is taken back. It is logged with the current login as its author.
 *
 * <p>The methods block, and a change is in force on this node when they return. They throw {@link IllegalArgumentException}
 * for a mistake, which changes nothing, and {@link IllegalStateException} while the store is away.
 *
 * <pre>{@code
 * admin.changeRule("api", Map.of("plans." + plan, limits), null, "new price list");
 * }</pre>
 */
public interface RateLimitAdmin {

    /**
     * Lays settings over a rule, or makes a new rule.
     *
     * @param settings by their names in the YAML, such as {@code plans.team}. A null value takes a change back.
     * @return the rule's new version
     */
    long changeRule(
            String rule, Map<String, ? extends @Nullable Object> settings, @Nullable Duration expiresIn, String reason);

    /**
     * The same, if nobody has changed the rule since the given version. A rule that was never changed has the version 0.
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
     * Brings back an earlier version of a rule, or with 0 its configuration.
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

    /** Refuses a caller under every rule. An earlier block stands if it lasts longer. */
    default void block(String caller, @Nullable Duration expiresIn, String reason) {
        block(List.of(caller), expiresIn, reason);
    }

    /** The same for up to 10,000 callers. If the store fails meanwhile, some may be blocked, and the call can be repeated. */
    void block(Collection<String> callers, @Nullable Duration expiresIn, String reason);

    /** Lets a caller pass every rule but those against guessing. An earlier exemption stands if it lasts longer. */
    default void exempt(String caller, @Nullable Duration expiresIn, String reason) {
        exempt(List.of(caller), expiresIn, reason);
    }

    /** The same for up to 10,000 callers. */
    void exempt(Collection<String> callers, @Nullable Duration expiresIn, String reason);

    /** Lifts a caller's block or exemption, and gives whether they had one. If they have both, say which. */
    boolean lift(String caller);

    /** The same, with {@code block} or {@code exempt} as the action. */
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
