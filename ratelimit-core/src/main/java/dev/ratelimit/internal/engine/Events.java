package dev.ratelimit.internal.engine;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/**
 * Hands events to the application's listeners, in order, on a thread of its own.
 *
 * <p>The queue has room for {@code CAPACITY} events of each type, so that a flood of thresholds can't crowd out a ban
 * or the news of an outage. A {@link Delivery} that finds no room is told so, and can have its event announced later.
 */
public final class Events implements Consumer<RateLimitEvent>, Service {
    private static final Log LOG = LogFactory.getLog(Events.class);
    private static final int CAPACITY = 10_000;
    private static final Duration TIME_TO_LET_GO = Duration.ofSeconds(1);

    /** The application's listeners. */
    public interface Listeners {
        /** Returns false if a stop has cut them off. */
        boolean tell(RateLimitEvent event);
    }

    /** An event on its way to the listeners. */
    public interface Delivery {
        RateLimitEvent event();

        /** Runs on the events' thread, and may block. */
        default void deliverTo(Listeners listeners) {
            listeners.tell(event());
        }

        /** The queue was full. */
        default void dropped() {}
    }

    private final Consumer<RateLimitEvent> listeners;
    private final Queue<Delivery> queue = new ConcurrentLinkedQueue<>();
    private final Map<RateLimitEvent.Type, AtomicInteger> queuedByType = new ConcurrentHashMap<>();
    private final AtomicLong dropped = new AtomicLong();
    private final Periodic publisher = new Periodic("events", this::publish);
    private volatile boolean listenersReady;
    private volatile boolean closed;

    @GuardedBy("this")
    private int serversLost;

    public Events(Consumer<RateLimitEvent> listeners) {
        this.listeners = listeners;
    }

    /** The application's listeners are all there now. Earlier events were kept for them. */
    public void listenersAreReady() {
        listenersReady = true;
        if (!queue.isEmpty()) {
            publisher.runSoon();
        }
    }

    @Override
    public void accept(RateLimitEvent event) {
        offer(() -> event);
    }

    public void offer(Delivery delivery) {
        AtomicInteger queued = queuedLike(delivery);
        if (queued.incrementAndGet() > CAPACITY) {
            queued.decrementAndGet();
            if (dropped.getAndIncrement() == 0) {
                LOG.warn(
                        "The listeners are " + CAPACITY
                                + " rate limit events behind, so further events are dropped until they catch up. A threshold is announced again at its caller's next request.");
            }
            delivery.dropped();
            return;
        }
        queue.add(delivery);
        if (listenersReady) {
            publisher.runSoon();
        }
    }

    private AtomicInteger queuedLike(Delivery delivery) {
        return queuedByType.computeIfAbsent(delivery.event().getType(), type -> new AtomicInteger());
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
        for (Delivery delivery; !closed && (delivery = queue.poll()) != null; ) {
            queuedLike(delivery).decrementAndGet();
            delivery.deliverTo(this::tell);
        }
        long lost = dropped.getAndSet(0);
        if (lost > 0) {
            LOG.warn("The listeners have caught up, after " + lost + " rate limit events were dropped.");
        }
    }

    private boolean tell(RateLimitEvent event) {
        try {
            listeners.accept(event);
        } catch (Exception e) {
            LOG.error("A listener failed on " + event, e);
        }
        // The interrupt was meant for the listener, and would fail the delivery's last call to the store.
        Thread.interrupted();
        return !closed;
    }

    /**
     * Gives the listeners so long for the events that wait, and then cuts them off. Call it while the stores are still
     * open.
     */
    public void drain(Duration time) {
        if (!publisher.finish(time)) {
            LOG.warn("The node stops before the listeners have handled " + (queue.size() + 1)
                    + " rate limit events. A threshold is announced again at its caller's next request.");
            close();
            publisher.finish(TIME_TO_LET_GO);
        }
    }

    @Override
    public void close() {
        closed = true;
        publisher.close();
    }
}
