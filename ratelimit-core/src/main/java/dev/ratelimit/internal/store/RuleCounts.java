package dev.ratelimit.internal.store;

import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Stream;

/** Counts one rule's decisions. Metrics read these, so no registry's code runs on the request path. */
@SuppressWarnings("EnumOrdinal") // Only as an index, within this class.
public final class RuleCounts {

    public enum Outcome {
        ALLOWED,
        REFUSED,
        SHADOW_REFUSED,
        SHED,
        UNAVAILABLE
    }

    private final LongAdder[] outcomes = adders(Outcome.values().length);
    private final LongAdder[] sources = adders(Verdict.Source.values().length);

    private final LongAdder resolverFailures = new LongAdder();

    private static LongAdder[] adders(int count) {
        return Stream.generate(LongAdder::new).limit(count).toArray(LongAdder[]::new);
    }

    public LongAdder of(Outcome outcome) {
        return outcomes[outcome.ordinal()];
    }

    public LongAdder of(Verdict.Source source) {
        return sources[source.ordinal()];
    }

    public LongAdder resolverFailures() {
        return resolverFailures;
    }

    public void add(Verdict verdict) {
        Outcome outcome = switch (verdict.status()) {
            case ALLOWED -> Outcome.ALLOWED;
            case UNAVAILABLE -> Outcome.UNAVAILABLE;
            case SHED -> verdict.claim().isEnforced() ? Outcome.SHED : Outcome.SHADOW_REFUSED;
            case REFUSED, NEVER_FITS, MISSING_KEY ->
                verdict.claim().isEnforced() ? Outcome.REFUSED : Outcome.SHADOW_REFUSED;
        };
        of(outcome).increment();
        of(verdict.source()).increment();
    }
}
