package dev.ratelimit.internal.engine;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.LimitBucket;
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
 * @param remaining below zero when in debt
 * @param waitMicros until more quota comes
 */
public record LimitQuota(
        Claim claim,
        LimitBucket bucket,
        Reading reading,
        long remaining,
        long resetAtMicros,
        long waitMicros,
        boolean violated)
        implements Quota {

    // So far below zero that no refund shows through a ban.
    private static final long BANNED = Long.MIN_VALUE / 2;

    /** One quota for each limit of an enforced verdict. A ban shows as the rule's limits having nothing left. An
     * adaptive limit is no promise to the caller, and shows only when it sheds. */
    public static void addAll(Verdict verdict, List<? super LimitQuota> quotas) {
        List<Reading> readings = verdict.readings();
        if (readings.isEmpty()
                || !verdict.claim().isEnforced()
                || (verdict.claim().budget().isAdaptive() && !verdict.blocks())) {
            return;
        }
        List<LimitBucket> limits = verdict.claim().budget().limits();
        Reading ban = verdict.ban();
        boolean onlyBanned = ban != null
                && readings.subList(0, limits.size()).stream().allMatch(reading -> reading.fit() == Reading.Fit.NOW);
        for (int i = 0; i < limits.size(); i++) {
            Reading reading = readings.get(i);
            Reading longer = ban != null && ban.waitMicros() > reading.waitMicros() ? ban : reading;
            quotas.add(new LimitQuota(
                    verdict.claim(),
                    limits.get(i),
                    reading,
                    ban != null ? BANNED : reading.remaining(),
                    Math.max(reading.resetAtMicros(), ban == null ? 0 : ban.resetAtMicros()),
                    onlyBanned ? verdict.retryMicros() : longer.waitMicros(),
                    onlyBanned || reading.fit() != Reading.Fit.NOW));
        }
    }

    /** As it stands once so many units have come back. */
    public LimitQuota plus(long units) {
        return new LimitQuota(claim, bucket, reading, remaining + units, resetAtMicros, waitMicros, violated);
    }

    @Override
    public String getRule() {
        return claim.budget().rule().name();
    }

    @Override
    public String getPolicy() {
        return bucket.policy();
    }

    @Override
    public long getLimit() {
        return reading.burst();
    }

    @Override
    public long getRemaining() {
        return Math.max(0, Math.min(reading.burst(), remaining));
    }

    @Override
    public Instant getResetAt() {
        return Instant.EPOCH.plus(resetAtMicros, ChronoUnit.MICROS);
    }

    @Override
    public Optional<Duration> getWindow() {
        return bucket.limit().isConcurrent()
                ? Optional.empty()
                : Optional.of(Duration.of(bucket.limit().periodMicros(), ChronoUnit.MICROS));
    }

    @Override
    public boolean isViolated() {
        return violated;
    }

    @Override
    public String toString() {
        return getPolicy() + ": " + getRemaining() + " of " + getLimit();
    }
}
