package dev.ratelimit.web;

import dev.ratelimit.Decision;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;

/**
 * Writes the body of a refusal. Declare one as a bean to replace the problem+json body.
 *
 * <pre>{@code
 * RejectionHandler plainText = (request, response, decision) -> response.getWriter().print("Slow down");
 * }</pre>
 */
@FunctionalInterface
public interface RejectionHandler {

    /** Called with the status, quota headers, {@code Retry-After} and CORS headers already set. */
    void handle(HttpServletRequest request, HttpServletResponse response, Decision decision) throws IOException;
}
