package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.ForwardedHeader;
import dev.ratelimit.internal.http.Peer;
import io.netty.channel.EventLoop;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.reactive.HttpHandlerDecoratorFactory;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.ClassUtils;
import reactor.netty.http.server.HttpServerRequest;

/**
 * A request as the server handed it over, before Spring's support for forwarded headers rewrote it.
 *
 * @param forwarded the lines of the header that proxies name the client in, which that support removes
 */
public record Arrival(ServerHttpRequest request, String forwardedName, List<String> forwarded) implements Peer {
    private static final boolean NETTY =
            ClassUtils.isPresent("reactor.netty.http.server.HttpServerRequest", Arrival.class.getClassLoader());

    /** Puts each request's arrival in its Reactor context. */
    public static HttpHandlerDecoratorFactory recorder(ForwardedHeader header) {
        return handler -> (request, response) -> {
            Arrival arrival = of(request, header);
            return handler.handle(request, response).contextWrite(context -> context.put(Arrival.class, arrival));
        };
    }

    static Arrival of(ServerHttpRequest request, ForwardedHeader header) {
        return new Arrival(request, header.name(), HeaderLines.of(request.getHeaders(), header.name()));
    }

    @Override
    public String address() {
        SocketAddress direct = NETTY ? Netty.remoteAddress(request) : null;
        return (direct != null ? direct : request.getRemoteAddress()) instanceof InetSocketAddress socket
                        && socket.getAddress() != null
                ? socket.getAddress().getHostAddress()
                : "unknown";
    }

    @Override
    public List<String> header(String name) {
        return name.equalsIgnoreCase(forwardedName) ? forwarded : HeaderLines.of(request.getHeaders(), name);
    }

    @Nullable
    Executor eventLoop() {
        return NETTY ? Netty.eventLoop(request) : null;
    }

    /** Runs a task after this thread has next read its sockets. Null unless this is the request's event loop. */
    @Nullable
    Executor afterReading() {
        return NETTY ? Netty.afterReading(request) : null;
    }

    /** If the request has become a WebSocket on Netty, gives the future of its closing. */
    @Nullable
    CompletableFuture<?> upgradedUntil() {
        return NETTY ? Netty.upgradedUntil(request) : null;
    }

    private static final class Netty {

        static @Nullable CompletableFuture<?> upgradedUntil(ServerHttpRequest request) {
            return nativeOf(request) instanceof HttpServerRequest netty
                            && netty.isWebsocket()
                            && netty instanceof reactor.netty.Connection connection
                    ? connection.onDispose().toFuture()
                    : null;
        }

        static @Nullable SocketAddress remoteAddress(ServerHttpRequest request) {
            return nativeOf(request) instanceof HttpServerRequest netty ? netty.connectionRemoteAddress() : null;
        }

        static @Nullable Executor eventLoop(ServerHttpRequest request) {
            return nativeOf(request) instanceof reactor.netty.Connection connection
                    ? connection.channel().eventLoop()
                    : null;
        }

        /** A task runs at the end of this pass, and one that it schedules at the end of the next. An idle loop doesn't wait. */
        @SuppressWarnings("FutureReturnValueIgnored") // The task reports to its own callers.
        static @Nullable Executor afterReading(ServerHttpRequest request) {
            return eventLoop(request) instanceof EventLoop loop && loop.inEventLoop()
                    ? task -> loop.execute(() -> loop.schedule(task, 0, TimeUnit.NANOSECONDS))
                    : null;
        }

        private static @Nullable Object nativeOf(ServerHttpRequest request) {
            try {
                return ServerHttpRequestDecorator.getNativeRequest(request);
            } catch (IllegalStateException | IllegalArgumentException mock) {
                return null;
            }
        }
    }
}
