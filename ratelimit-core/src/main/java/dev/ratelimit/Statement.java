package dev.ratelimit;

import java.time.Instant;

/**
 * What one customer has used in one period of a billed rule.
 *
 * <pre>{@code
 * billing.statements("tokens", from, to)
 *         .filter(Statement::isFinal)
 *         .forEach(statement -> overageById.put(statement.getId(), statement.getOverage()));
 * }</pre>
 */
public interface Statement {

    /** Names this rule, customer and period. It never changes, so it can keep an invoice from being made twice. */
    String getId();

    /** The value of the rule's key. */
    String getCustomer();

    /** When the period began. */
    Instant getStart();

    /** The first instant after the period. */
    Instant getEnd();

    /** The allowance under which the customer was last served in this period. It is {@link Long#MAX_VALUE} if that was unlimited. */
    long getAllowance();

    /** All units that were served, whatever paid for them. */
    long getUsed();

    /** The units that credit paid for. */
    long getCreditUsed();

    /** The units that neither the allowance nor credit paid for. */
    long getOverage();

    /** The credit that is left now, or that was carried over when the period ended. */
    long getCreditLeft();

    /** Whether the figures can change no more, which is from one hour after the period's end. */
    boolean isFinal();
}
