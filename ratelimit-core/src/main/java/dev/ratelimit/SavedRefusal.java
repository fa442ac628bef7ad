package dev.ratelimit;

import java.io.Serializable;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;

/**
 * A decision's values, for an exception that is serialized. The names of the fields are those of the serial form. These are no
 * records, or a JSON library would write those names too.
 */
final class SavedRefusal implements Decision, Serializable {
    private static final long serialVersionUID = 0L;

    private final Reason getReason;
    private final boolean isApproximate;
    private final List<SavedQuota> quotas;
    private final @Nullable Duration retryAfter;

    SavedRefusal(Reason reason, boolean isApproximate, List<SavedQuota> quotas, @Nullable Duration retryAfter) {
        this.getReason = reason;
        this.isApproximate = isApproximate;
        this.quotas = quotas;
        this.retryAfter = retryAfter;
    }

    static final class SavedQuota implements Quota, Serializable {
        private static final long serialVersionUID = 0L;

        private final String getRule;
        private final String getPolicy;
        private final long getLimit;
        private final long getRemaining;
        private final Instant getResetAt;
        private final @Nullable Duration window;
        private final boolean isViolated;

        SavedQuota(Quota quota) {
            getRule = quota.getRule();
            getPolicy = quota.getPolicy();
            getLimit = quota.getLimit();
            getRemaining = quota.getRemaining();
            getResetAt = quota.getResetAt();
            window = quota.getWindow().orElse(null);
            isViolated = quota.isViolated();
        }

        @Override
        public String getRule() {
            return getRule;
        }

        @Override
        public String getPolicy() {
            return getPolicy;
        }

        @Override
        public long getLimit() {
            return getLimit;
        }

        @Override
        public long getRemaining() {
            return getRemaining;
        }

        @Override
        public Instant getResetAt() {
            return getResetAt;
        }

        @Override
        public boolean isViolated() {
            return isViolated;
        }

        @Override
        public Optional<Duration> getWindow() {
            return Optional.ofNullable(window);
        }

        @Override
        public String toString() {
            return getPolicy + ": " + getRemaining + " of " + getLimit;
        }
    }

    static SavedRefusal of(Decision decision) {
        List<SavedQuota> quotas =
                decision.getQuotas().stream().map(SavedQuota::new).toList();
        return new SavedRefusal(
                decision.getReason(),
                decision.isApproximate(),
                quotas,
                decision.getRetryAfter().orElse(null));
    }

    @Override
    public Reason getReason() {
        return getReason;
    }

    @Override
    public boolean isApproximate() {
        return isApproximate;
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

    @Override
    public String toString() {
        return (isAllowed() ? "allowed " : "refused ") + quotas;
    }
}
