package dev.ratelimit.sample;

import java.net.URI;
import java.net.http.HttpClient;
import java.time.Duration;
import java.util.UUID;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** A noisy and a quiet customer on one route. It needs renewing, so that it ends by itself when the page is closed. */
final class Flood {
    // A browser lets a background tab renew only once a second.
    private static final Duration LEASE = Duration.ofSeconds(2);
    private static final long TICK_MILLIS = 4;

    final String id = UUID.randomUUID().toString();
    final Customer noisy;
    final Customer quiet;
    private final ScheduledExecutorService sender;
    private long untilNanos;
    private long floodedNanos;
    private boolean sending;

    Flood(HttpClient client, ScheduledExecutorService sender, String routeUrl) {
        this.sender = sender;
        // Together they leave some of Tomcat's 200 threads free, so that the page is still answered.
        noisy = new Customer(client, URI.create(routeUrl + "?customer=noisy"), 250, 170);
        quiet = new Customer(client, URI.create(routeUrl + "?customer=quiet"), 4, 20);
    }

    synchronized void renew() {
        long nowNanos = System.nanoTime();
        untilNanos = nowNanos + LEASE.toNanos();
        if (!sending) {
            sending = true;
            tick(nowNanos);
        }
    }

    synchronized void stop() {
        untilNanos = System.nanoTime();
    }

    /** Whether it has stopped sending, and has no request left on its way. */
    synchronized boolean hasEnded() {
        return !sending && noisy.tally().waiting() == 0 && quiet.tally().waiting() == 0;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The lease ends the ticks.
    private synchronized void tick(long lastTickNanos) {
        // By the clock, since a busy machine runs the ticks late.
        long nowNanos = System.nanoTime();
        floodedNanos += Math.min(nowNanos - lastTickNanos, untilNanos - lastTickNanos);
        long floodedMillis = TimeUnit.NANOSECONDS.toMillis(floodedNanos);
        noisy.catchUp(floodedMillis);
        quiet.catchUp(floodedMillis);
        sending = untilNanos - nowNanos > 0;
        if (sending) {
            sender.schedule(() -> tick(nowNanos), TICK_MILLIS, TimeUnit.MILLISECONDS);
        }
    }
}
