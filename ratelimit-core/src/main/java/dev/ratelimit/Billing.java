package dev.ratelimit;

import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Credit and statements under the rules that have {@code billed: true}. Safe to share between threads.
 *
 * <p>Every method blocks. It throws {@link IllegalArgumentException} if the rule is not billed or an argument is out of range, and
 * then changes nothing. It throws {@link IllegalStateException} while the store is unavailable. A change may have been made all the
 * same, so repeat it.
 *
 * <pre>{@code
 * billing.grant("tokens", customerId, paymentId, 50_000, null);
 * long creditLeft = billing.statement("tokens", customerId).getCreditLeft();
 * }</pre>
 */
public interface Billing {

    /**
     * Adds credit, which is spent when the allowance is used up.
     *
     * @param id names the grant among this customer's, as the id of a payment does
     * @param expiresAt null for never
     * @return false if the id has been granted before, in which case nothing is added
     * @throws IllegalArgumentException also if the id was granted with other units, or the customer has too many grants
     */
    boolean grant(String rule, String customer, String id, long units, @Nullable Instant expiresAt);

    /**
     * Takes back what is left of a grant, and returns how much that was. What running calls have reserved of it is not counted. A
     * repeat changes nothing, and returns the same.
     */
    long revoke(String rule, String customer, String id);

    /** The grants that the customer can still spend, in the order of spending. */
    List<Grant> grants(String rule, String customer);

    /**
     * Adds use to the running period, or with negative units takes back its latest use.
     *
     * @param id names the correction among this customer's
     * @param reason goes into the log
     * @return false if the id has been used before, in which case nothing changes
     * @throws IllegalArgumentException also if it would take back more than the period has
     */
    boolean adjust(String rule, String customer, String id, long units, String reason);

    /** Ends the running period now, and returns its statement. The customer's next call begins a new period. */
    Statement closePeriod(String rule, String customer);

    /** Erases the customer, with their credit and all their statements. */
    void forget(String rule, String customer);

    /** One customer's kept periods that have any use, the oldest first. */
    List<Statement> statements(String rule, String customer);

    /** The customer's running period. */
    Statement statement(String rule, String customer);

    /**
     * Every customer's periods that have any use and overlap the time from {@code from} until just before {@code to}. The stream
     * reads the store page by page, and throws if that becomes unavailable.
     */
    Stream<Statement> statements(String rule, Instant from, Instant to);
}
