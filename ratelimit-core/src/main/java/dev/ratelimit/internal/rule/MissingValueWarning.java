package dev.ratelimit.internal.rule;

import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;

/** Watches for a value that single calls may well lack, and warns if it never comes. The first that comes ends the watch. */
public final class MissingValueWarning {
    /** So many calls without it, and none with it, are no chance. */
    public static final int CALLS = 20;

    private final Warnings warnings;
    private final String subject;
    private final String kind;
    private final AtomicInteger misses = new AtomicInteger();
    private volatile boolean dispelled;

    public MissingValueWarning(Warnings warnings, String subject, String kind) {
        this.warnings = warnings;
        this.subject = subject;
        this.kind = kind;
    }

    public boolean isDispelled() {
        return dispelled;
    }

    public void dispel() {
        if (!dispelled) {
            synchronized (this) {
                dispelled = true;
                warnings.withdraw(subject, kind);
            }
        }
    }

    public void missed(Supplier<String> warning) {
        if (!dispelled && misses.incrementAndGet() == CALLS) {
            synchronized (this) {
                if (!dispelled) {
                    warnings.raise(subject, kind, warning);
                }
            }
        }
    }
}
