package dev.ratelimit;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Credit that a customer can still spend.
 *
 * <pre>{@code
 * for (Grant grant : billing.grants("tokens", customerId)) {
 *     leftById.put(grant.getId(), grant.getLeft());
 * }
 * }</pre>
 */
public interface Grant {
    /** The id that it was granted with, which {@link Billing#revoke} takes. */
    String getId();

    /** How much was granted. */
    long getUnits();

    /** How much of that is unspent. */
    long getLeft();

    /** When it expires, or null if it never does. */
    @Nullable
    Instant getExpiresAt();
}
