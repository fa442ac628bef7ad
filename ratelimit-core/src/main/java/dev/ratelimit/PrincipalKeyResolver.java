package dev.ratelimit;

import java.security.Principal;
import org.jspecify.annotations.Nullable;

/**
 * Gives a key or a plan from the login alone. Declare one as a bean, and name it as {@code bean:NAME}. It works wherever there is a
 * login: on both web stacks, under gRPC and STOMP, and in code. It may block, and never runs on an event loop.
 *
 * <pre>{@code
 * PrincipalKeyResolver planOf = principal -> plansByUser.get(principal.getName());
 * }</pre>
 */
@FunctionalInterface
public interface PrincipalKeyResolver {

    /** Returns null if this login has no value. It is not called for a caller who has not logged in. */
    @Nullable
    String resolve(Principal principal);
}
