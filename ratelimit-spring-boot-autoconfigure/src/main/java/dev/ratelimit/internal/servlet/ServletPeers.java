package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.ForwardedHeader;
import dev.ratelimit.internal.http.Peer;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads who is at the other end of a servlet request, below any wrapper. */
public final class ServletPeers {
    static final String ATTRIBUTE = Peer.class.getName();

    private record Live(HttpServletRequest raw) implements Peer {
        @Override
        public String address() {
            String direct = JettyConnections.PRESENT ? JettyConnections.remoteAddress(raw) : null;
            return direct != null ? direct : Objects.requireNonNullElse(raw.getRemoteAddr(), Peer.UNKNOWN);
        }

        @Override
        public List<String> header(String name) {
            return raw.getHeader(name) == null ? List.of() : Collections.list(raw.getHeaders(name));
        }
    }

    private record Recorded(String address, List<String> forwardedFor, Peer live) implements Peer {
        @Override
        public List<String> header(String name) {
            return name.equalsIgnoreCase(ForwardedHeader.DEFAULT) ? forwardedFor : live.header(name);
        }
    }

    private ServletPeers() {}

    static Peer of(HttpServletRequest request) {
        return request.getAttribute(ATTRIBUTE) instanceof Peer recorded ? recorded : new Live(unwrap(request));
    }

    /** For WebFlux on a servlet container. Null if the server's own request is of another kind. */
    public static @Nullable Peer ofNative(Object request) {
        return request instanceof HttpServletRequest servlet ? of(servlet) : null;
    }

    /** Keeps what Tomcat's valve is about to rewrite. */
    static void record(HttpServletRequest request) {
        Peer live = new Live(request);
        request.setAttribute(ATTRIBUTE, new Recorded(live.address(), live.header(ForwardedHeader.DEFAULT), live));
    }

    /**
     * The container's own request. A wrapper such as Spring's ForwardedHeaderFilter believes the header's first entry,
     * which the client wrote.
     */
    static HttpServletRequest unwrap(HttpServletRequest request) {
        HttpServletRequest raw = request;
        while (raw instanceof HttpServletRequestWrapper wrapper) {
            raw = (HttpServletRequest) wrapper.getRequest();
        }
        return raw;
    }
}
