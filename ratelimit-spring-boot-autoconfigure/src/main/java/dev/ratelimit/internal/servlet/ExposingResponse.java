package dev.ratelimit.internal.servlet;

import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpServletResponseWrapper;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;

/** Keeps the quota headers readable by scripts when the application's CORS support sets a list of its own after ours. */
final class ExposingResponse extends HttpServletResponseWrapper {
    private final String exposed;

    ExposingResponse(HttpServletResponse response, String exposed) {
        super(response);
        this.exposed = exposed;
    }

    @Override
    public void setHeader(String name, @Nullable String value) {
        boolean hadOurs = HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS.equalsIgnoreCase(name)
                && getHeaders(name).contains(exposed);
        super.setHeader(name, value);
        if (hadOurs && !exposed.equals(value)) {
            addHeader(name, exposed);
        }
    }
}
