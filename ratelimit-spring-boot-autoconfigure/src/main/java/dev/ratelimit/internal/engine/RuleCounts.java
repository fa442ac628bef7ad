package dev.ratelimit.internal.engine;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.store.Verdict;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;

/** Counts one rule's decisions. Metrics read these, so no registry's code runs on the request path. */
public final class RuleCounts {

    public enum Outcome {
        ALLOWED,
        REFUSED,
        SHADOW_REFUSED,
        UNAVAILABLE
    }

    private final Map<Outcome, LongAdder> outcomes = new EnumMap<>(Outcome.class);
    private final Map<Verdict.Source, LongAdder> sources = new EnumMap<>(Verdict.Source.class);

    RuleCounts() {
        Stream.of(Outcome.values()).forEach(outcome -> outcomes.put(outcome, new LongAdder()));
        Stream.of(Verdict.Source.values()).forEach(source -> sources.put(source, new LongAdder()));
    }

    public LongAdder of(Outcome outcome) {
        return requireNonNull(outcomes.get(outcome));
    }

    public LongAdder of(Verdict.Source source) {
        return requireNonNull(sources.get(source));
    }

    void add(Verdict verdict) {
        Outcome outcome = switch (verdict.status()) {
            case ALLOWED -> Outcome.ALLOWED;
            case UNAVAILABLE -> Outcome.UNAVAILABLE;
            case REFUSED, NEVER_FITS -> verdict.claim().isEnforced() ? Outcome.REFUSED : Outcome.SHADOW_REFUSED;
        };
        of(outcome).increment();
        of(verdict.source()).increment();
    }
}
