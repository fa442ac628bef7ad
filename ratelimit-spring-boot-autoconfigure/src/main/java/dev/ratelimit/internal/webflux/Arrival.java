package dev.ratelimit.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.http.ForwardedHeader;
import dev.ratelimit.internal.http.Peer;
import io.netty.channel.Channel;
import io.netty.channel.EventLoop;
import io.netty.channel.socket.DuplexChannel;
import io.netty.util.AttributeKey;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.ClassUtils;
import reactor.netty.http.server.HttpServerRequest;

/**
 * A request as the server handed it over, before Spring's support for forwarded headers rewrote it. The peer and the
 * event loop are read early, because Netty no longer tells them once the request has been answered.
 *
 * @param forwarded the lines of the header in which proxies name the client, which that support removes
 * @param containerPeer the address as a servlet container saw it before its own rewriting, if that was read
 */
public record Arrival(
        ServerHttpRequest request,
        @Nullable SocketAddress peer,
        @Nullable String proxiedAddress,
        @Nullable Executor eventLoop,
        String forwardedName,
        List<String> forwarded,
        @Nullable String containerPeer)
        implements Peer {
    private static final boolean NETTY =
            ClassUtils.isPresent("reactor.netty.http.server.HttpServerRequest", Arrival.class.getClassLoader());

    /**
     * Records the arrival in the Reactor context, if the request's address or headers may be rewritten.
     *
     * @param containerPeers reads the peer from a servlet container's request; null to take the address that the server reports
     */
    public static HttpHandlerDecoratorFactory recorder(
            String forwardedName, @Nullable Function<Object, @Nullable Peer> containerPeers) {
        return handler -> (request, response) -> {
            Object ofServer = containerPeers == null ? null : nativeOf(request);
            Peer container =
                    ofServer == null ? null : requireNonNull(containerPeers).apply(ofServer);
            HttpHeaders headers = request.getHeaders();
            if (container == null
                    && headers.getFirst(forwardedName) == null
                    && headers.getFirst(ForwardedHeader.DEFAULT) == null
                    && headers.getFirst("Forwarded") == null) {
                return handler.handle(request, response);
            }
            Arrival arrival = container == null
                    ? of(request, forwardedName)
                    : new Arrival(
                            request,
                            null,
                            null,
                            null,
                            forwardedName,
                            container.header(forwardedName),
                            container.address());
            return handler.handle(request, response).contextWrite(context -> context.put(Arrival.class, arrival));
        };
    }

    static Arrival of(ServerHttpRequest request, String forwardedName) {
        List<String> forwarded = HeaderLines.of(request.getHeaders(), forwardedName);
        Arrival onNetty = NETTY ? Netty.arrival(request, forwardedName, forwarded) : null;
        return onNetty != null
                ? onNetty
                : new Arrival(request, request.getRemoteAddress(), null, null, forwardedName, forwarded, null);
    }

    @Override
    public String address() {
        return peer instanceof InetSocketAddress socket && socket.getAddress() != null
                ? socket.getAddress().getHostAddress()
                : Objects.requireNonNullElse(containerPeer, UNKNOWN);
    }

    @Override
    public List<String> header(String name) {
        return name.equalsIgnoreCase(forwardedName) ? forwarded : HeaderLines.of(request.getHeaders(), name);
    }

    /** Runs a task after this thread has next read its sockets. Null unless this is the request's event loop. */
    @Nullable
    Executor afterReading() {
        return eventLoop == null ? null : Netty.afterReading(eventLoop);
    }

    /** If the request has become a WebSocket on Netty, gives the future of its closing. */
    @Nullable
    CompletableFuture<?> upgradedUntil() {
        return eventLoop == null || request.getHeaders().getUpgrade() == null ? null : Netty.upgradedUntil(request);
    }

    private static final class Netty {
        // This is Reactor Netty's own attribute. The address that its API reports may come from a header that the
        // client wrote.
        private static final AttributeKey<InetSocketAddress> PROXIED =
                AttributeKey.valueOf("remoteAddressFromProxyProtocol");

        /** Null if another server serves the request. */
        static @Nullable Arrival arrival(ServerHttpRequest request, String forwardedName, List<String> forwarded) {
            if (!(nativeOf(request) instanceof HttpServerRequest netty
                    && netty instanceof reactor.netty.Connection open)) {
                return null;
            }
            SocketAddress direct = netty.connectionRemoteAddress();
            SocketAddress peer = direct != null ? direct : request.getRemoteAddress();
            Channel stream = open.channel();
            return new Arrival(request, peer, proxied(stream), stream.eventLoop(), forwardedName, forwarded, null);
        }

        private static @Nullable String proxied(Channel stream) {
            // Under HTTP/2 each request has a channel of its own.
            Channel socket = stream instanceof DuplexChannel ? stream : stream.parent();
            InetSocketAddress client = socket != null && socket.hasAttr(PROXIED)
                    ? socket.attr(PROXIED).get()
                    : null;
            return client == null ? null : client.getHostString();
        }

        static @Nullable CompletableFuture<?> upgradedUntil(ServerHttpRequest request) {
            return nativeOf(request) instanceof HttpServerRequest netty
                            && netty.isWebsocket()
                            && netty instanceof reactor.netty.Connection connection
                    ? connection.onDispose().toFuture()
                    : null;
        }

        /** A task runs at the end of this pass, and one that it schedules at the end of the next. An idle loop doesn't wait. */
        @SuppressWarnings("FutureReturnValueIgnored") // The task reports to its own callers.
        static @Nullable Executor afterReading(Executor eventLoop) {
            return eventLoop instanceof EventLoop loop && loop.inEventLoop()
                    ? task -> loop.execute(() -> loop.schedule(task, 0, TimeUnit.NANOSECONDS))
                    : null;
        }
    }

    private static @Nullable Object nativeOf(ServerHttpRequest request) {
        try {
            return ServerHttpRequestDecorator.getNativeRequest(request);
        } catch (IllegalStateException | IllegalArgumentException mock) {
            return null;
        }
    }
}
