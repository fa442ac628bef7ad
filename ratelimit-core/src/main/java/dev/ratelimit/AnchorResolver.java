package dev.ratelimit;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Gives a customer a billing day of their own. Declare one as a bean. It is asked on every attempt under a billed rule, so
 * cache what it reads. It may block, and never runs on an event loop. If it throws, the customer's last anchor stands.
 *
 * <pre>{@code
 * AnchorResolver anchors = request -> startsByCustomer.get(request.getKey());
 * }</pre>
 */
@FunctionalInterface
public interface AnchorResolver {

    /** Returns the moment from which the customer's periods count, or null for those of the calendar. */
    @Nullable
    Instant resolve(LimitResolver.Request request);
}
