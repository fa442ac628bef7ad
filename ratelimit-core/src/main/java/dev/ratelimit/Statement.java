package dev.ratelimit;

import java.time.Instant;
import java.time.LocalDate;
import java.util.SortedMap;
import org.jspecify.annotations.Nullable;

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

    /** Identifies this customer's period. It never changes, so save it with the invoice to avoid invoicing twice. */
    String getId();

    /** The value of the rule's key. */
    String getCustomer();

    /** When the period began. */
    Instant getStart();

    /** The first instant after the period. */
    Instant getEnd();

    /** The allowance under which the customer was last served in this period. It is {@link Long#MAX_VALUE} if that was unlimited. */
    long getAllowance();

    /** All units that were served, including those that count as credit, overage and excess. */
    long getUsed();

    /** The units that credit paid for. */
    long getCreditUsed();

    /** The units beyond the allowance and the credit, up to the limit's {@code overage}. */
    long getOverage();

    /**
     * The units that were served beyond the limit's {@code overage}, as when {@code settle} gave more than was left, or
     * during an outage.
     */
    long getExcess();

    /**
     * The estimates of calls that are still running. The customer can't spend these units again, but no other figure
     * includes them.
     */
    long getReserved();

    /** The sum of the corrections that {@link Billing#adjust} has made. {@link #getUsed()} already includes it. */
    long getAdjusted();

    /** The plan under which the customer was last served in this period, in lower case. It is null if they had none. */
    @Nullable
    String getPlan();

    /** The usage of each day in {@code ratelimit.zone}. Days with no usage are left out. */
    SortedMap<LocalDate, Long> getDays();

    /** The credit that is left now, or that was left when the period ended. */
    long getCreditLeft();

    /**
     * Whether it is safe to invoice. A statement becomes final one hour after its period ends, and never changes after
     * that.
     */
    boolean isFinal();
}
