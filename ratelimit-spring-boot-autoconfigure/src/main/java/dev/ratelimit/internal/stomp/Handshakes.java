package dev.ratelimit.internal.stomp;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.protocol.RemoteClient;
import dev.ratelimit.internal.rule.KeySource;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.ServerHttpRequest;
import org.springframework.http.server.ServerHttpResponse;
import org.springframework.web.socket.WebSocketHandler;
import org.springframework.web.socket.server.HandshakeInterceptor;
import org.springframework.web.socket.server.support.WebSocketHttpRequestHandler;
import org.springframework.web.socket.sockjs.support.SockJsHttpRequestHandler;
import org.springframework.web.socket.sockjs.transport.TransportHandlingSockJsService;

/** Keeps the address and headers of each session's handshake. That is an HTTP request, so its client is found like any other. */
public record Handshakes(Origins origins) implements HandshakeInterceptor {

    private static final String ATTRIBUTE = "dev.ratelimit.handshake";

    /** It has each header's values, by its name in lower case. */
    record Handshake(RemoteClient client, Map<String, List<String>> headers) implements Serializable {}

    static Handshake of(Map<String, Object> session) {
        return session.get(ATTRIBUTE) instanceof Handshake known
                ? known
                : new Handshake(new RemoteClient(null, Peer.UNKNOWN), Map.of());
    }

    /** Spring has no setting that adds an interceptor to all endpoints. */
    public void addTo(Object endpoint) {
        if (endpoint instanceof WebSocketHttpRequestHandler plain) {
            plain.setHandshakeInterceptors(after(plain.getHandshakeInterceptors()));
        } else if (endpoint instanceof SockJsHttpRequestHandler sockJs
                && sockJs.getSockJsService() instanceof TransportHandlingSockJsService service) {
            service.setHandshakeInterceptors(after(service.getHandshakeInterceptors()));
        }
    }

    private List<HandshakeInterceptor> after(List<HandshakeInterceptor> others) {
        return Stream.concat(others.stream(), Stream.of(this)).toList();
    }

    @Override
    public boolean beforeHandshake(
            ServerHttpRequest request,
            ServerHttpResponse response,
            WebSocketHandler handler,
            Map<String, Object> session) {
        Map<String, List<String>> headers = new HashMap<>();
        request.getHeaders().forEach((name, values) -> headers.put(name.toLowerCase(Locale.ROOT), List.copyOf(values)));
        CallerContext client = origins.current().caller();
        session.put(
                ATTRIBUTE, new Handshake(new RemoteClient(client.address(), client.valueOf(KeySource.IP)), headers));
        return true;
    }

    @Override
    public void afterHandshake(
            ServerHttpRequest request,
            ServerHttpResponse response,
            WebSocketHandler handler,
            @Nullable Exception failure) {}
}
