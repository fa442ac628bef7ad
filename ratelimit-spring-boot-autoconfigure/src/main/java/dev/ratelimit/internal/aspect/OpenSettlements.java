package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.background.Service;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.springframework.context.SmartLifecycle;

/**
 * Settles the estimates that are still open when the application stops. A server that stops tells running work nothing,
 * but what the work has sent must still be billed. This class tracks calls and not requests, since a stream may outlast
 * its request or have none.
 */
public final class OpenSettlements implements Service, SmartLifecycle {
    private static final long MAX_WAIT_SECONDS = 10;
    // Boot's web server drains at 1024 below the default, and closes its connections at 2048 below.
    private static final int AFTER_DRAINING = DEFAULT_PHASE - 1536;

    // Weak, as reservations are, so that work which is dropped without an end is not kept for good.
    private final Set<Settlement> open = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
    private volatile boolean isClosing;
    private volatile boolean isServing;

    void add(Settlement settlement) {
        open.add(settlement);
    }

    void remove(Settlement settlement) {
        open.remove(settlement);
    }

    /**
     * Whether the application's stop is what cuts this account's work off. While the web server drains, a request can
     * only be cut off by its client.
     */
    boolean isStopping(Account account) {
        return account.isHttp() ? !isServing : isClosing;
    }

    public void beginClosing() {
        isClosing = true;
    }

    @Override
    public void start() {
        isServing = true;
    }

    @Override
    public void stop() {
        isServing = false;
    }

    @Override
    public boolean isRunning() {
        return isServing;
    }

    @Override
    public int getPhase() {
        return AFTER_DRAINING;
    }

    /** Returns when the store or the journal has each settlement. */
    @Override
    public void close() {
        CompletableFuture.allOf(Stream.of(open.toArray(new Settlement[0]))
                        .map(Settlement::giveUp)
                        .toArray(CompletableFuture<?>[]::new))
                .completeOnTimeout(null, MAX_WAIT_SECONDS, TimeUnit.SECONDS)
                .join();
    }
}
