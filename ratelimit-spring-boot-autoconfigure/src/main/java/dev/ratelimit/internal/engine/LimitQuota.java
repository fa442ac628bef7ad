package dev.ratelimit.internal.engine;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Optional;

/**
 * A quota, with what the draft headers need besides.
 *
 * @param waitMicros until more quota comes
 */
public record LimitQuota(
        String rule,
        Meter meter,
        Reading reading,
        long remaining,
        long resetAtMicros,
        long waitMicros,
        boolean violated)
        implements Quota {

    /** One quota for each limit of an enforced verdict. A ban shows as the rule's limits having nothing left. */
    static void addAll(Verdict verdict, boolean refunded, List<Quota> quotas) {
        List<Reading> readings = verdict.readings();
        if (readings.isEmpty() || !verdict.claim().isEnforced()) {
            return;
        }
        Budget budget = verdict.claim().budget();
        int last = readings.size() - 1;
        boolean hasBan = budget.meters().get(last).kind() == Meter.Kind.BAN;
        List<Reading> limits = hasBan ? readings.subList(0, last) : readings;
        Reading ban = hasBan && readings.get(last).fit() != Reading.Fit.NOW ? readings.get(last) : null;
        boolean onlyBanned = ban != null && limits.stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW);
        for (int i = 0; i < limits.size(); i++) {
            Meter meter = budget.meters().get(i);
            Reading reading = limits.get(i);
            long givenBack =
                    !refunded ? 0 : meter.kind().isRate() ? verdict.claim().cost() : 1;
            boolean violated = onlyBanned || reading.fit() != Reading.Fit.NOW;
            Reading longer = ban != null && ban.waitMicros() > reading.waitMicros() ? ban : reading;
            quotas.add(new LimitQuota(
                    budget.rule().name(),
                    meter,
                    reading,
                    ban != null ? 0 : Math.max(0, Math.min(reading.burst(), reading.remaining() + givenBack)),
                    Math.max(reading.resetAtMicros(), ban == null ? 0 : ban.resetAtMicros()),
                    onlyBanned ? verdict.retryMicros() : longer.waitMicros(),
                    violated));
        }
    }

    @Override
    public String getRule() {
        return rule;
    }

    @Override
    public String getPolicy() {
        return meter.policy();
    }

    @Override
    public long getLimit() {
        return reading.burst();
    }

    @Override
    public long getRemaining() {
        return remaining;
    }

    @Override
    public Instant getResetAt() {
        return Instant.EPOCH.plus(resetAtMicros, ChronoUnit.MICROS);
    }

    @Override
    public Optional<Duration> getWindow() {
        return meter.limit().isConcurrent()
                ? Optional.empty()
                : Optional.of(Duration.of(meter.limit().periodMicros(), ChronoUnit.MICROS));
    }

    @Override
    public boolean isViolated() {
        return violated;
    }

    @Override
    public String toString() {
        return getPolicy() + ": " + remaining + " of " + getLimit();
    }
}
