package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.QuotaHeaders;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.util.ClassUtils;

/** Keeps the quota headers intact and readable by scripts, whatever a gateway or the application's CORS support writes later. */
final class QuotaResponse extends HttpServletResponseWrapper {
    private static final boolean GATEWAY = ClassUtils.isPresent(
            "org.springframework.cloud.gateway.server.mvc.filter.FilterSupplier", QuotaResponse.class.getClassLoader());

    private final QuotaHeaders headers;

    private QuotaResponse(HttpServletResponse response, QuotaHeaders headers) {
        super(response);
        this.headers = headers;
    }

    /** The response that the rest of the chain writes to. */
    static HttpServletResponse around(HttpServletRequest request, HttpServletResponse response, QuotaHeaders headers) {
        return GATEWAY || request.getHeader(HttpHeaders.ORIGIN) != null
                ? new QuotaResponse(response, headers)
                : response;
    }

    /** Lets a page's scripts read the quota headers, wherever the application allows its origin. */
    static void expose(HttpServletRequest request, HttpServletResponse response, QuotaHeaders headers) {
        if (request.getHeader(HttpHeaders.ORIGIN) != null
                && !response.getHeaders(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS)
                        .contains(headers.exposed())) {
            response.addHeader(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS, headers.exposed());
        }
    }

    /** The application's list of exposed headers joins ours, and doesn't replace it. */
    @Override
    public void setHeader(String name, @Nullable String value) {
        boolean hadOurs = HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS.equalsIgnoreCase(name)
                && getHeaders(name).contains(headers.exposed());
        super.setHeader(name, value);
        if (hadOurs && !headers.exposed().equals(value)) {
            addHeader(name, headers.exposed());
        }
    }

    /** Drops the quota headers that a gateway copies from its back end, if the response has ours. */
    @Override
    public void addHeader(String name, @Nullable String value) {
        if (!GATEWAY || headers.names().stream().noneMatch(name::equalsIgnoreCase) || !containsHeader(name)) {
            super.addHeader(name, value);
        }
    }
}
