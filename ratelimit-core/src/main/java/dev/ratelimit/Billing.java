package dev.ratelimit;

import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Grants credit and reads statements, for rules that have {@code billed: true}. Inject it as a bean. It is thread-safe.
 *
 * <p>Every method blocks. If the rule is not billed or an argument is out of range, the method throws {@link
 * IllegalArgumentException} and changes nothing. While the store is down, it throws {@link IllegalStateException}. The
 * change may then have been made or not, so repeat the call with the same id.
 *
 * <pre>{@code
 * billing.grant("tokens", customerId, paymentId, 50_000, null);
 * long creditLeft = billing.statement("tokens", customerId).getCreditLeft();
 * }</pre>
 */
public interface Billing {

    /**
     * Gives a customer credit. They spend it after their allowance, and before any overage.
     *
     * @param id makes the call safe to repeat. Use the payment's id, for example.
     * @param expiresAt when the credit expires, or null for never
     * @return false if this customer was granted this id before, in which case nothing is added
     * @throws IllegalArgumentException also if the id was granted with other units, or the customer has too many grants
     */
    boolean grant(String rule, String customer, String id, long units, @Nullable Instant expiresAt);

    /**
     * Takes back what is left of a grant, and returns that amount, or 0 for an unknown id. Running calls may still
     * spend what they have reserved, so the amount leaves that out. A second call changes nothing, and returns the same
     * amount.
     */
    long revoke(String rule, String customer, String id);

    /** Returns the grants that the customer can still spend, in the order in which they will be spent. */
    List<Grant> grants(String rule, String customer);

    /**
     * Corrects the usage of the customer's current period. Positive units add usage, and negative units take back the
     * most recent usage.
     *
     * @param id makes the call safe to repeat. Use a ticket's number, for example.
     * @param reason up to 200 characters, for the log
     * @return false if this id was used for this customer before, in which case nothing changes
     * @throws IllegalArgumentException also if it would take back more than the period has used
     */
    boolean adjust(String rule, String customer, String id, long units, String reason);

    /**
     * Ends the customer's current period now, and returns its statement, which becomes final in an hour. This doesn't
     * stop the customer. Their next call begins a new period with a fresh allowance.
     */
    Statement closePeriod(String rule, String customer);

    /**
     * Erases the customer, with their credit and all their statements. Stop their calls first, because a running or
     * later call creates the customer again.
     */
    void forget(String rule, String customer);

    /**
     * Returns the customer's periods that have any usage, the oldest first. A period is kept for {@code
     * ratelimit.billing.keep} after its end.
     */
    List<Statement> statements(String rule, String customer);

    /** Returns the customer's current period. It changes nothing. */
    Statement statement(String rule, String customer);

    /**
     * Returns every customer's periods that have any usage and overlap the time from {@code from} until just before
     * {@code to}. The stream reads the store page by page, and throws if the store fails meanwhile.
     */
    Stream<Statement> statements(String rule, Instant from, Instant to);
}
