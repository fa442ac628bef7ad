package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.springframework.web.reactive.socket.WebSocketHandler;
import org.springframework.web.reactive.socket.WebSocketSession;
import reactor.core.publisher.Mono;

/**
 * Keeps a request's slots until its WebSocket closes, on servers other than Netty. These end the request at the
 * handshake, and only the WebSocket's handler is shown the session. On Netty, {@link Arrival} watches the connection.
 */
final class SlotHoldingSocket implements WebSocketHandler {
    // A client that hangs up during the handshake never opens a session.
    private static final long HANDSHAKE_SECONDS = 5;

    private final WebSocketHandler handler;
    private final Entry slots;
    private final CompletableFuture<Boolean> opened = new CompletableFuture<>();

    private SlotHoldingSocket(WebSocketHandler handler, Entry slots) {
        this.handler = handler;
        this.slots = slots;
    }

    /** Gives the handler to run in place of the application's. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for the slots to be freed.
    static WebSocketHandler around(WebSocketHandler handler, Account account) {
        Entry slots = account.keepSlots();
        if (slots == null) {
            return handler;
        }
        SlotHoldingSocket socket = new SlotHoldingSocket(handler, slots);
        account.atEnd(outcome ->
                socket.opened.completeOnTimeout(false, outcome.isFailure() ? 0 : HANDSHAKE_SECONDS, TimeUnit.SECONDS));
        socket.opened.thenAccept(wasOpened -> {
            if (!wasOpened) {
                slots.freeSlots();
            }
        });
        return socket;
    }

    @Override
    public List<String> getSubProtocols() {
        return handler.getSubProtocols();
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for the slots to be freed.
    public Mono<Void> handle(WebSocketSession session) {
        opened.complete(true);
        session.closeStatus().toFuture().whenComplete((status, failure) -> slots.freeSlots());
        // The server closes the session when its handler ends, and doesn't always report a status then.
        return Mono.defer(() -> handler.handle(session)).doFinally(signal -> slots.freeSlots());
    }
}
