package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** Counts one rule's decisions. Metrics read these, so no registry's code runs on the request path. */
@SuppressWarnings("EnumOrdinal") // Only as an index, within this class.
public final class RuleCounts {

    public enum Outcome {
        ALLOWED,
        REFUSED,
        SHADOW_REFUSED,
        SHED,
        UNAVAILABLE;

        public static Outcome of(Verdict verdict) {
            return switch (verdict.status()) {
                case ALLOWED -> ALLOWED;
                case UNAVAILABLE -> UNAVAILABLE;
                case SHED -> verdict.claim().isEnforced() ? SHED : SHADOW_REFUSED;
                case REFUSED, NEVER_FITS, MISSING_KEY -> verdict.claim().isEnforced() ? REFUSED : SHADOW_REFUSED;
            };
        }
    }

    private static final int OUTCOMES = Outcome.values().length;
    private static final int SOURCES = Verdict.Source.values().length;

    // One counter for each pair, so that a decision adds to one only. Each is made at its first use.
    private final AtomicReferenceArray<@Nullable LongAdder> pairs = new AtomicReferenceArray<>(OUTCOMES * SOURCES);
    private final LongAdder resolverFailures = new LongAdder();
    private final LongAdder blocked = new LongAdder();

    /** How many of the refusals an operator's block has made. */
    public long blocked() {
        return blocked.sum();
    }

    public long of(Outcome outcome) {
        return sum(outcome.ordinal() * SOURCES, 1, SOURCES);
    }

    public long of(Verdict.Source source) {
        return sum(source.ordinal(), SOURCES, OUTCOMES);
    }

    public boolean isUnused() {
        return sum(0, 1, pairs.length()) + resolverFailures.sum() == 0;
    }

    private long sum(int first, int stride, int howMany) {
        long sum = 0;
        for (int i = 0; i < howMany; i++) {
            LongAdder count = pairs.get(first + i * stride);
            sum += count == null ? 0 : count.sum();
        }
        return sum;
    }

    public LongAdder resolverFailures() {
        return resolverFailures;
    }

    public void add(Verdict verdict) {
        Outcome outcome = Outcome.of(verdict);
        int pair = outcome.ordinal() * SOURCES + verdict.source().ordinal();
        if (pairs.get(pair) == null) {
            pairs.compareAndSet(pair, null, new LongAdder());
        }
        requireNonNull(pairs.get(pair)).increment();
        if (outcome == Outcome.REFUSED && verdict.claim().isOperatorBlock()) {
            blocked.increment();
        }
    }
}
