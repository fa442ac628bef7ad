package dev.ratelimit.internal.rule;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/**
 * Warns if a value never comes. A single call may well lack the value, so the first call that has it ends the watch for
 * good.
 */
public final class MissingValueWarning {
    /**
     * If this many calls lack the value and none has had it, the cause is most likely a mistake in the configuration.
     */
    public static final int CALLS = 20;

    private final Warnings warnings;
    private final String subject;
    private final String kind;
    private final AtomicInteger misses = new AtomicInteger();
    private volatile boolean seenValue;

    public MissingValueWarning(Warnings warnings, String subject, String kind) {
        this.warnings = warnings;
        this.subject = subject;
        this.kind = kind;
    }

    public boolean hasSeenValue() {
        return seenValue;
    }

    public void valueSeen() {
        if (!seenValue) {
            synchronized (this) {
                seenValue = true;
                warnings.withdraw(subject, kind);
            }
        }
    }

    public void missed(Supplier<String> warning) {
        if (!seenValue && misses.incrementAndGet() == CALLS) {
            synchronized (this) {
                if (!seenValue) {
                    warnings.raise(subject, kind, warning);
                }
            }
        }
    }
}
