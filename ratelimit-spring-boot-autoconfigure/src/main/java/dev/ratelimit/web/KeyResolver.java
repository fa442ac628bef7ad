package dev.ratelimit.web;

import jakarta.servlet.http.HttpServletRequest;
import org.jspecify.annotations.Nullable;

/**
 * Names the caller or the plan of a request. Refer to the bean as {@code bean:NAME}.
 *
 * <pre>{@code
 * KeyResolver tenant = request -> tenants.get(request.getServerName());
 * }</pre>
 */
@FunctionalInterface
public interface KeyResolver {

    /** Returns the value, or null if the request has none. Runs after Spring Security. */
    @Nullable
    String resolve(HttpServletRequest request);
}
