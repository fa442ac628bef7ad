package dev.ratelimit.internal.engine;

import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/** Hands events to the application's listeners, in order, on a thread of its own. */
public final class Events implements Consumer<RateLimitEvent>, Service {
    private static final Log LOG = LogFactory.getLog(Events.class);
    private static final int CAPACITY = 10_000;

    private final Consumer<RateLimitEvent> listeners;
    private final Queue<RateLimitEvent> queue = new ConcurrentLinkedQueue<>();
    private final AtomicInteger queued = new AtomicInteger();
    private final AtomicLong dropped = new AtomicLong();
    private final Periodic publisher = new Periodic("events", this::publish);
    private volatile boolean heard;
    private int serversLost;

    public Events(Consumer<RateLimitEvent> listeners) {
        this.listeners = listeners;
    }

    /** The application's listeners are all there now. Earlier events were kept for them. */
    public void listenersAreReady() {
        heard = true;
        if (!queue.isEmpty()) {
            publisher.nudge();
        }
    }

    @Override
    public void accept(RateLimitEvent event) {
        if (queued.incrementAndGet() > CAPACITY) {
            queued.decrementAndGet();
            if (dropped.getAndIncrement() == 0) {
                LOG.warn("The listeners are " + CAPACITY
                        + " rate limit events behind, so further events are dropped until they catch up.");
            }
            return;
        }
        queue.add(event);
        if (heard) {
            publisher.nudge();
        }
    }

    /** A server was lost (1) or is back (-1). The node is degraded from the first loss to the last return. */
    public synchronized void countOutage(int change) {
        serversLost += change;
        if (serversLost == (change > 0 ? 1 : 0)) {
            accept(new RateLimitEvent(
                    change > 0 ? RateLimitEvent.Type.DEGRADED : RateLimitEvent.Type.RECOVERED, List.of(), 0, null));
        }
    }

    private void publish() {
        for (RateLimitEvent event; (event = queue.poll()) != null; ) {
            queued.decrementAndGet();
            try {
                listeners.accept(event);
            } catch (Exception e) {
                LOG.error("A listener failed on " + event, e);
            }
        }
        long lost = dropped.getAndSet(0);
        if (lost > 0) {
            LOG.warn("The listeners have caught up, after " + lost + " rate limit events were dropped.");
        }
    }

    @Override
    public void close() {
        publisher.close();
    }
}
