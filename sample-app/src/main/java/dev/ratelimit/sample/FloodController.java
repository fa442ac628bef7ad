package dev.ratelimit.sample;

import io.micrometer.core.instrument.MeterRegistry;
import jakarta.servlet.http.HttpServletRequest;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Plays the page's noisy customer, since a browser sends only six requests at once. It floods this node alone. */
@RestController
class FloodController implements AutoCloseable {
    private static final long MICROS_BETWEEN_REQUESTS = 4_000;
    private static final Duration LEASE = Duration.ofSeconds(1);
    private static final int MAX_IN_FLIGHT = 180;

    private final HttpClient client =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final ScheduledExecutorService sender = Executors.newSingleThreadScheduledExecutor();
    private final Semaphore inFlight = new Semaphore(MAX_IN_FLIGHT);
    private final AtomicBoolean flooding = new AtomicBoolean();
    private final AtomicLong served = new AtomicLong();
    private final AtomicLong shed = new AtomicLong();
    private final ObjectProvider<MeterRegistry> meters;
    private volatile long untilNanos;

    /** The noisy customer's totals, and the rule's two gauges. */
    record Progress(long served, long shed, double limit, double running) {}

    FloodController(ObjectProvider<MeterRegistry> meters) {
        this.meters = meters;
    }

    /** Keeps the flood up for one more second, so that it ends by itself when the page is closed. */
    @PostMapping("/flood")
    Progress flood(HttpServletRequest page) {
        untilNanos = System.nanoTime() + LEASE.toNanos();
        if (flooding.compareAndSet(false, true)) {
            send(
                    HttpRequest.newBuilder(
                                    URI.create("http://127.0.0.1:" + page.getLocalPort() + "/slow?customer=noisy"))
                            .timeout(Duration.ofSeconds(10))
                            .build(),
                    System.nanoTime());
        }
        return new Progress(
                served.get(), shed.get(), gauge("ratelimit.adaptive.limit"), gauge("ratelimit.adaptive.running"));
    }

    private double gauge(String name) {
        return meters.getObject().get(name).tag("rule", "overload").gauge().value();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The totals take the outcomes.
    private void send(HttpRequest request, long dueNanos) {
        if (dueNanos - untilNanos > 0) {
            flooding.set(false);
            return;
        }
        if (inFlight.tryAcquire()) {
            client.sendAsync(request, HttpResponse.BodyHandlers.discarding()).whenComplete((response, failure) -> {
                inFlight.release();
                (response != null && response.statusCode() == 200 ? served : shed).incrementAndGet();
            });
        }
        long nextNanos = dueNanos + TimeUnit.MICROSECONDS.toNanos(MICROS_BETWEEN_REQUESTS);
        sender.schedule(() -> send(request, nextNanos), nextNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
    }

    @Override
    public void close() {
        sender.shutdownNow();
    }
}
