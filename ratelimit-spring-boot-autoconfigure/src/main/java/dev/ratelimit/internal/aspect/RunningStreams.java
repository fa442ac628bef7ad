package dev.ratelimit.internal.aspect;

import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** The streams that hold a reservation. A server that stops tells them nothing, and what they have sent must still be billed. */
public final class RunningStreams {
    private static final long MAX_WAIT_SECONDS = 10;

    // Weak, as reservations are, so that a stream which is dropped without an end is not kept for good.
    private final Set<LimitedCall> calls = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));
    private volatile boolean isClosing;

    void add(LimitedCall call) {
        calls.add(call);
    }

    void remove(LimitedCall call) {
        calls.remove(call);
    }

    /** From now on, it is the server that cancels work. */
    public void beginClosing() {
        isClosing = true;
    }

    boolean isClosing() {
        return isClosing;
    }

    /** Returns when the store or the journal has each settlement. */
    public void settleAll() {
        List<LimitedCall> running = List.of(calls.toArray(new LimitedCall[0]));
        CompletableFuture.allOf(running.stream().map(LimitedCall::settleAtStop).toArray(CompletableFuture<?>[]::new))
                .completeOnTimeout(null, MAX_WAIT_SECONDS, TimeUnit.SECONDS)
                .join();
    }
}
