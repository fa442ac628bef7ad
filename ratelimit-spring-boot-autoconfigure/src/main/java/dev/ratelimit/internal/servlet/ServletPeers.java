package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.Peer;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Objects;

/** Reads a servlet request's peer. */
final class ServletPeers {
    static final String ATTRIBUTE = Peer.class.getName();

    private ServletPeers() {}

    static Peer of(HttpServletRequest request) {
        if (request.getAttribute(ATTRIBUTE) instanceof Peer recorded) {
            return recorded;
        }
        // Spring's ForwardedHeaderFilter believes the first entry, which the client wrote.
        HttpServletRequest raw = request;
        while (raw instanceof HttpServletRequestWrapper wrapper) {
            raw = (HttpServletRequest) wrapper.getRequest();
        }
        Enumeration<String> lines = raw.getHeaders("X-Forwarded-For");
        return new Peer(
                Objects.requireNonNullElse(raw.getRemoteAddr(), "unknown"),
                lines == null ? List.of() : Collections.list(lines));
    }
}
