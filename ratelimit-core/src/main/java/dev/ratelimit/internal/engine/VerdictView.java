package dev.ratelimit.internal.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** Verdicts as the public {@link Decision}. It holds nothing, so settling and closing it change nothing. */
public class VerdictView implements Decision {
    /** For a call that no limit applies to. */
    public static final Decision FREE = new VerdictView(List.of());

    private List<Verdict> verdicts = List.of();

    protected VerdictView() {}

    public VerdictView(List<Verdict> verdicts) {
        this.verdicts = verdicts;
    }

    /** Called at most once, before the view is handed out. */
    public final void show(List<Verdict> decided) {
        verdicts = decided;
    }

    public final List<Verdict> verdicts() {
        return verdicts;
    }

    @Override
    public final boolean isAllowed() {
        return !Verdict.anyBlocks(verdicts);
    }

    @Override
    public final boolean isUnavailable() {
        return getReason() == Reason.UNAVAILABLE;
    }

    /** Of several refusals, the one that lasts longest. */
    @Override
    public final Reason getReason() {
        if (isAllowed()) {
            return Reason.ALLOWED;
        }
        if (isBlockedBy(Verdict.Status.MISSING_KEY)) {
            return Reason.MISSING_KEY;
        }
        if (isBlockedBy(Verdict.Status.NEVER_FITS)) {
            return Reason.NEVER_FITS;
        }
        if (verdicts.stream().anyMatch(verdict -> verdict.blocks() && verdict.ban() != null)) {
            return Reason.BANNED;
        }
        return isBlockedBy(Verdict.Status.REFUSED)
                ? Reason.LIMIT
                : isBlockedBy(Verdict.Status.SHED) ? Reason.OVERLOADED : Reason.UNAVAILABLE;
    }

    @Override
    public final boolean isApproximate() {
        return verdicts.stream()
                .anyMatch(verdict -> verdict.source() == Verdict.Source.FALLBACK
                        && verdict.claim().isEnforced());
    }

    /** The claims that were refused. */
    public final List<Claim> blocked() {
        return verdicts.stream().filter(Verdict::blocks).map(Verdict::claim).toList();
    }

    private boolean isBlockedBy(Verdict.Status status) {
        return verdicts.stream().anyMatch(verdict -> verdict.blocks() && verdict.status() == status);
    }

    @Override
    public final List<Quota> getQuotas() {
        return Collections.unmodifiableList(LimitQuota.of(verdicts));
    }

    @Override
    public final Optional<Duration> getRetryAfter() {
        if (isAllowed() || isBlockedBy(Verdict.Status.NEVER_FITS) || isBlockedBy(Verdict.Status.MISSING_KEY)) {
            return Optional.empty();
        }
        long micros = isUnavailable()
                ? Limit.SECOND_MICROS
                : verdicts.stream()
                        .filter(Verdict::blocks)
                        .mapToLong(Verdict::retryMicros)
                        .max()
                        .orElseThrow();
        return Optional.of(Duration.of(micros, ChronoUnit.MICROS));
    }

    @Override
    public void settle(long actualCost) {
        Claim.checkCost(actualCost);
    }

    @Override
    public void close() {}

    @Override
    public final String toString() {
        return (isAllowed() ? "allowed " : "refused ") + getQuotas();
    }
}
