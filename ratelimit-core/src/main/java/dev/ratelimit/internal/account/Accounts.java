package dev.ratelimit.internal.account;

import dev.ratelimit.internal.engine.Engine;
import java.time.Duration;
import java.util.function.Predicate;

/** Opens accounts. */
public final class Accounts {
    private static final Duration PROBE_MARGIN = Duration.ofMillis(500);

    private final Engine engine;
    private final long respiteNanos;
    private final Predicate<String> isBusy;

    /** {@code isBusy} tells whether commands are queued for a caller's server. */
    public Accounts(Engine engine, Duration timeout, Predicate<String> isBusy) {
        this.isBusy = isBusy;
        this.engine = engine;
        // By then a probe has either opened the breaker or found Redis well.
        this.respiteNanos = timeout.multipliedBy(2).plus(PROBE_MARGIN).toNanos();
    }

    /** {@code awaitsEnd} promises a call of {@link Account#ended}. */
    public Account ofRequest(boolean awaitsEnd) {
        return new Account(engine, isBusy, respiteNanos, true, awaitsEnd);
    }

    /** Outside a request each call pays for itself. */
    public Account ofCall() {
        return new Account(engine, isBusy, respiteNanos, false, false);
    }
}
