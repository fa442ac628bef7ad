package dev.ratelimit.internal.failure;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.rule.Text;
import io.github.resilience4j.circuitbreaker.CircuitBreaker;
import io.github.resilience4j.circuitbreaker.CircuitBreakerConfig;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.IntConsumer;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.core.NestedExceptionUtils;

/** Keeps requests away from one server while it is unusable. Only a probe closes it, and it logs each change once. */
public final class Breaker {

    private static final Log LOG = LogFactory.getLog(Breaker.class);
    private static final CircuitBreakerConfig TWO_IN_A_ROW = CircuitBreakerConfig.custom()
            .slidingWindowSize(2)
            .minimumNumberOfCalls(2)
            .failureRateThreshold(100)
            .build();

    private final String server;
    private final String consequence;
    private final Duration timeout;
    private final CircuitBreaker breaker;

    private final StoreProblems problems;
    private final IntConsumer outages;

    @GuardedBy("this")
    private long lastTimeoutNanos;

    /** {@code outages} is told 1 when the breaker opens, and -1 when it closes. */
    public Breaker(String server, String consequence, Duration timeout, StoreProblems problems, IntConsumer outages) {
        this.outages = outages;
        this.problems = problems;
        this.server = server;
        this.consequence = consequence;
        this.timeout = timeout;
        this.breaker = CircuitBreaker.of(server, TWO_IN_A_ROW);
        this.lastTimeoutNanos = System.nanoTime() - timeout.toNanos();
    }

    /** Requests read the state and never ask for permission, so none of them is used as a trial call. */
    public boolean isClosed() {
        return breaker.getState() == CircuitBreaker.State.CLOSED;
    }

    public void onSuccess() {
        breaker.onSuccess(0, TimeUnit.NANOSECONDS);
    }

    /** A caller gave up waiting. One alone may be a pause in this JVM, so it doesn't open the breaker. */
    public synchronized void onTimeout() {
        long now = System.nanoTime();
        // All who waited on one slow batch give up together, and count as one.
        if (isClosed() && now - lastTimeoutNanos >= timeout.toNanos() / 2) {
            lastTimeoutNanos = now;
            breaker.onError(0, TimeUnit.NANOSECONDS, new TimeoutException());
            if (!isClosed()) {
                report("no answer within " + timeout.toMillis() + " ms");
                outages.accept(1);
            }
        }
    }

    /** Opens the breaker at once, for a failure that is certainly the server's or the connection's. */
    public synchronized void trip(Throwable cause) {
        // The cause is diagnosed also while the breaker is open, since a server that was down may come back with
        // another password.
        boolean diagnosed =
                problems.report(server, cause, "Rate limiting is degraded: " + server + " is unusable. " + consequence);
        if (isClosed()) {
            breaker.transitionToOpenState();
            if (!diagnosed) {
                Throwable root = NestedExceptionUtils.getMostSpecificCause(cause);
                report(Objects.requireNonNullElse(
                        root.getMessage(), root.getClass().getSimpleName()));
            }
            outages.accept(1);
        }
    }

    public synchronized void close() {
        if (!isClosed()) {
            breaker.transitionToClosedState();
            problems.resolved(server);
            LOG.info("Rate limiting has recovered from the loss of " + server);
            outages.accept(-1);
        }
    }

    private void report(String reason) {
        LOG.warn("Rate limiting is degraded: " + server + " is unusable, " + Text.quote(reason) + ". " + consequence);
    }
}
