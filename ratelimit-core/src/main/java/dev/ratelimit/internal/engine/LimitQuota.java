package dev.ratelimit.internal.engine;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.CounterBucket;
import dev.ratelimit.internal.store.CounterLevel;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * One limit of a verdict as a quota, with what the draft headers need besides. A ban shows as the rule's limits having
 * nothing left.
 *
 * <p>It is no record, and has no other getters than a quota's, since a JSON library would write those too.
 */
public final class LimitQuota implements Quota {
    private final Verdict verdict;
    private final int limit;
    private final long givenBack;

    /**
     * @param limit its place in the budget
     * @param givenBack the units that have come back since
     */
    public LimitQuota(Verdict verdict, int limit, long givenBack) {
        this.verdict = verdict;
        this.limit = limit;
        this.givenBack = givenBack;
    }

    /** One for each limit of each enforced verdict. An adaptive limit is no promise, and shows only when it sheds. */
    public static List<Quota> of(List<Verdict> verdicts) {
        List<Quota> quotas = new ArrayList<>(2);
        for (Verdict verdict : verdicts) {
            Budget budget = verdict.claim().budget();
            boolean shows =
                    !verdict.readings().isEmpty() && !budget.isShadow() && (verdict.blocks() || !budget.isAdaptive());
            for (int i = 0; shows && i < budget.limits().size(); i++) {
                if (!(budget.limits().get(i) instanceof CounterBucket counter && counter.isUnlimited())) {
                    quotas.add(new LimitQuota(verdict, i, 0));
                }
            }
        }
        return quotas;
    }

    public Verdict verdict() {
        return verdict;
    }

    public int limit() {
        return limit;
    }

    public long givenBack() {
        return givenBack;
    }

    public LimitBucket bucket() {
        return verdict.limits().get(limit);
    }

    public Reading reading() {
        return verdict.readings().get(limit);
    }

    /** Whether the call was refused by a ban or for its requests in flight, though every limit has room. */
    private boolean isRefusedWithRoom() {
        List<Reading> readings = verdict.readings();
        return verdict.status() == Verdict.Status.REFUSED
                && readings.stream()
                        .limit(verdict.limits().size())
                        .allMatch(reading -> reading.fit() == Reading.Fit.NOW);
    }

    /** Until more quota comes. */
    public long waitMicros() {
        Reading ban = verdict.ban();
        return isRefusedWithRoom()
                ? verdict.retryMicros()
                : Math.max(reading().waitMicros(), ban == null ? 0 : ban.waitMicros());
    }

    /**
     * The time over which a client may spend what is left. It is at least as long as the limit's rate takes to give
     * that many units, since a shorter time would invite a burst.
     */
    public long windowMicros() {
        long count = reading().count();
        if (isViolated() || count == 0) {
            return waitMicros();
        }
        return Math.max(waitMicros(), (long)
                ((double) getRemaining() * (double) bucket().limit().periodMicros() / (double) count));
    }

    @Override
    public String getRule() {
        return verdict.rule().name();
    }

    @Override
    public String getPolicy() {
        return bucket().policy();
    }

    @Override
    public long getLimit() {
        return reading().burst();
    }

    @Override
    public long getRemaining() {
        if (verdict.ban() != null) {
            return 0;
        }
        return reading().detail() instanceof CounterLevel level
                ? reading().remaining() + Math.max(0, givenBack - level.beyond())
                : Math.max(0, Math.min(getLimit(), reading().remaining() + givenBack));
    }

    @Override
    public Instant getResetAt() {
        Reading ban = verdict.ban();
        return Instant.EPOCH.plus(
                Math.max(reading().resetAtMicros(), ban == null ? 0 : ban.resetAtMicros()), ChronoUnit.MICROS);
    }

    @Override
    public Optional<Duration> getWindow() {
        return bucket().limit().isConcurrent()
                ? Optional.empty()
                : Optional.of(Duration.of(bucket().limit().periodMicros(), ChronoUnit.MICROS));
    }

    @Override
    public boolean isViolated() {
        return reading().fit() != Reading.Fit.NOW || isRefusedWithRoom();
    }

    @Override
    public String toString() {
        return getPolicy() + ": " + getRemaining() + " of " + getLimit();
    }
}
