package dev.ratelimit;

import java.security.Principal;
import org.jspecify.annotations.Nullable;

/**
 * Works out a key or a plan from the logged-in user. Declare one as a bean, and use it in a rule as {@code bean:NAME}.
 *
 * <p>It needs no HTTP request, so it also works for gRPC and STOMP. It may block, because it never runs on an event
 * loop.
 *
 * <pre>{@code
 * PrincipalKeyResolver planOf = principal -> plansByUser.get(principal.getName());
 * }</pre>
 */
@FunctionalInterface
public interface PrincipalKeyResolver {

    /**
     * Returns the key or the plan, or null if this user has none. It is not called for a caller who is not logged in.
     */
    @Nullable
    String resolve(Principal principal);
}
