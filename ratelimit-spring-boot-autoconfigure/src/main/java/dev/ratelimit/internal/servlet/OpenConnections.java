package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.http.EventStreams;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletRequestWrapper;
import jakarta.servlet.http.HttpServletResponse;
import jakarta.servlet.http.HttpUpgradeHandler;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.tomcat.util.net.SocketWrapperBase;
import org.apache.tomcat.websocket.server.WsHttpUpgradeHandler;
import org.jspecify.annotations.Nullable;
import org.springframework.web.servlet.HandlerMapping;

/**
 * Watches requests that outlast the filter: it frees a WebSocket's slots when that closes, ends a request whose client
 * has hung up, and notices when a response has begun. The servlet API reports none of these, so this class polls.
 */
public final class OpenConnections implements Service {
    private static final Duration POLL_INTERVAL = Duration.ofMillis(100);

    // Maps each action to a condition, and the action runs once its condition is false. Every entry belongs to a
    // request that holds a slot, so the concurrency limits bound the size.
    private final Map<Runnable, BooleanSupplier> open = new ConcurrentHashMap<>();
    private final Periodic poller = new Periodic("connections", this::poll);

    /** A request that asks for an upgrade, and notes Tomcat's handler for it. */
    static final class Upgrading extends HttpServletRequestWrapper {
        private @Nullable BooleanSupplier isOpen;

        Upgrading(HttpServletRequest request) {
            super(request);
            this.isOpen = JettyConnections.PRESENT ? JettyConnections.isOpen(ServletPeers.unwrap(request)) : null;
        }

        @Override
        public <T extends HttpUpgradeHandler> T upgrade(Class<T> type) throws IOException, ServletException {
            if (!type.getName().equals("org.apache.tomcat.websocket.server.WsHttpUpgradeHandler")) {
                return super.upgrade(type);
            }
            HttpUpgradeHandler handler = super.upgrade(TomcatSocket.class);
            isOpen = (BooleanSupplier) handler;
            return type.cast(handler);
        }
    }

    /** Tomcat's WebSocket handler, which also tells whether its connection is open. Tomcat makes it by reflection. */
    public static final class TomcatSocket extends WsHttpUpgradeHandler implements BooleanSupplier {
        private static final long HANDOVER_NANOS = TimeUnit.SECONDS.toNanos(5);

        private final long madeNanos = System.nanoTime();
        private volatile @Nullable SocketWrapperBase<?> socket;

        @Override
        public void setSocketWrapper(SocketWrapperBase<?> wrapper) {
            super.setSocketWrapper(wrapper);
            socket = wrapper;
        }

        /**
         * Whether the connection is open. If the client hangs up during the handshake, Tomcat never gives this handler
         * a socket, so it waits only a few seconds for one.
         */
        @Override
        public boolean getAsBoolean() {
            SocketWrapperBase<?> known = socket;
            return known == null ? System.nanoTime() - madeNanos < HANDOVER_NANOS : !known.isClosed();
        }
    }

    /** If the connection was upgraded, as to a WebSocket, keeps the request's slots until it closes. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for it.
    void keepSlots(Upgrading request, HttpServletResponse response, ServletOrigin origin) {
        if (response.getStatus() != HttpServletResponse.SC_SWITCHING_PROTOCOLS) {
            return;
        }
        origin.releaseAdaptivePermits();
        BooleanSupplier isOpen = request.isOpen;
        Entry connection = isOpen == null ? null : origin.account().keepSlots();
        if (connection != null && isOpen != null) {
            watch(isOpen, connection::freeSlots);
        }
    }

    /** When a write finds its client gone, Jetty tells an asynchronous request nothing, and now and then neither does Tomcat. */
    void endOnHangUp(HttpServletRequest request, HttpServletResponse response, ServletOrigin origin) {
        if (origin.account().holdsSlots()) {
            BooleanSupplier isClosed =
                    JettyConnections.PRESENT ? JettyConnections.isClosed(ServletPeers.unwrap(request)) : () -> false;
            watch(() -> !origin.account().hasEnded() && !isDropped(response, isClosed), () -> {
                origin.hungUp(response);
                origin.end(response);
            });
        }
    }

    /** For an asynchronous request. An error keeps its permits to the end, so that the pool learns of the failure. */
    void releasePermitsOnceStreaming(HttpServletRequest request, HttpServletResponse response, ServletOrigin origin) {
        if (!origin.holdsAdaptivePermits()) {
            return;
        }
        if (EventStreams.areReturnedBy(request.getAttribute(HandlerMapping.BEST_MATCHING_HANDLER_ATTRIBUTE))) {
            origin.releaseAdaptivePermits();
        } else {
            watch(() -> !origin.account().hasEnded() && !isStreaming(response), origin::releaseAdaptivePermits);
        }
    }

    private static boolean isStreaming(HttpServletResponse response) {
        try {
            return response.isCommitted() && response.getStatus() < HttpServletResponse.SC_INTERNAL_SERVER_ERROR;
        } catch (IllegalStateException recycled) {
            return false;
        }
    }

    private static boolean isDropped(HttpServletResponse response, BooleanSupplier isClosed) {
        try {
            return response.isCommitted() && isClosed.getAsBoolean();
        } catch (IllegalStateException recycled) {
            return true;
        }
    }

    private void watch(BooleanSupplier isOpen, Runnable whenClosed) {
        open.put(whenClosed, isOpen);
        poller.every(POLL_INTERVAL);
    }

    private void poll() {
        open.forEach((whenClosed, isOpen) -> {
            if (!isOpen.getAsBoolean()) {
                open.remove(whenClosed);
                whenClosed.run();
            }
        });
    }

    @Override
    public void close() {
        poller.close();
    }
}
