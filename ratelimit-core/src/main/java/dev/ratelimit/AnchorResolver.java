package dev.ratelimit;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Gives each customer of a billed rule their own billing day. Declare one as a bean.
 *
 * <p>The limiter calls it for every billed call, so cache what it reads. It may block, because it never runs on an
 * event loop. If it throws, the customer keeps the billing day that it last returned for them.
 *
 * <pre>{@code
 * AnchorResolver anchors = request -> startsByCustomer.get(request.getKey());
 * }</pre>
 */
@FunctionalInterface
public interface AnchorResolver {

    /**
     * Returns the anchor, which is an instant at which one of the customer's periods begins, such as when they
     * subscribed. Null makes their periods follow the calendar.
     */
    @Nullable
    Instant resolve(LimitResolver.Request request);
}
