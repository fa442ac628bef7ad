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

    /** All units that were served: the sum of what allowance, credit, overage and excess took. */
    long getUsed();

    /** The units that credit paid for. */
    long getCreditUsed();

    /** The units beyond the allowance and the credit, up to the limit's {@code overage}. */
    long getOverage();

    /** The units that were served beyond that too, through {@code settle} or in an outage. */
    long getExcess();

    /** The estimates of calls that are running. They count against what remains, and are in none of the other figures. */
    long getReserved();

    /** The sum of the corrections that {@link Billing#adjust} has made. It is part of what was used. */
    long getAdjusted();

    /** The plan under which the customer was last served in this period, in lower case. It is null if they had none. */
    @Nullable
    String getPlan();

    /** What was used on each day that has any use. The days are those of {@code ratelimit.zone}. */
    SortedMap<LocalDate, Long> getDays();

    /** The credit that is left now, or that was carried over when the period ended. */
    long getCreditLeft();

    /** Whether the figures can change no more, which is from one hour after the period's end. */
    boolean isFinal();
}
