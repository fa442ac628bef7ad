package dev.ratelimit.internal.caller;

import java.security.Principal;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Who is logged in, for a stack that keeps it on no thread. */
public record AuthenticatedUser(
        @Nullable String name,
        Map<?, ?> claims,
        Set<String> authorities,
        @Nullable Principal principal) {
    public static final AuthenticatedUser NONE = new AuthenticatedUser(null, Map.of(), Set.of(), null);
}
