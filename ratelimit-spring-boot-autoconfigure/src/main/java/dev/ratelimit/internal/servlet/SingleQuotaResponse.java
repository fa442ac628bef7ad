package dev.ratelimit.internal.servlet;

import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Drops the quota headers that a gateway copies from its back end, if the response has ours. */
final class SingleQuotaResponse extends HttpServletResponseWrapper {
    private final List<String> names;

    SingleQuotaResponse(HttpServletResponse response, List<String> names) {
        super(response);
        this.names = names;
    }

    @Override
    public void addHeader(String name, @Nullable String value) {
        if (names.stream().noneMatch(name::equalsIgnoreCase) || !containsHeader(name)) {
            super.addHeader(name, value);
        }
    }
}
