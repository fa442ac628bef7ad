package dev.ratelimit;

import java.io.Serializable;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/** A decision's values, for an exception that is serialized. */
record SavedRefusal(
        Reason getReason,
        boolean isApproximate,
        List<SavedQuota> quotas,
        @Nullable Duration retryAfter) implements Decision, Serializable {
    record SavedQuota(
            String getRule,
            String getPolicy,
            long getLimit,
            long getRemaining,
            Instant getResetAt,
            @Nullable Duration window,
            boolean isViolated)
            implements Quota, Serializable {

        static SavedQuota of(Quota quota) {
            return new SavedQuota(
                    quota.getRule(),
                    quota.getPolicy(),
                    quota.getLimit(),
                    quota.getRemaining(),
                    quota.getResetAt(),
                    quota.getWindow().orElse(null),
                    quota.isViolated());
        }

        @Override
        public Optional<Duration> getWindow() {
            return Optional.ofNullable(window);
        }
    }

    static SavedRefusal of(Decision decision) {
        List<SavedQuota> quotas =
                decision.getQuotas().stream().map(SavedQuota::of).toList();
        return new SavedRefusal(
                decision.getReason(),
                decision.isApproximate(),
                quotas,
                decision.getRetryAfter().orElse(null));
    }

    @Override
    public boolean isAllowed() {
        return getReason == Reason.ALLOWED;
    }

    @Override
    public boolean isUnavailable() {
        return getReason == Reason.UNAVAILABLE;
    }

    @Override
    public List<Quota> getQuotas() {
        return List.copyOf(quotas);
    }

    @Override
    public Optional<Duration> getRetryAfter() {
        return Optional.ofNullable(retryAfter);
    }

    /** A refusal holds nothing. */
    @Override
    public void settle(long actualCost) {
        Assert.isTrue(actualCost >= 0, () -> "A cost can't be negative, but was " + actualCost);
    }

    @Override
    public void close() {}
}
