package dev.ratelimit.internal.engine;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.store.Verdict.Status;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** The decision on one stage of a request, or on one call. */
public final class Admission implements Decision {

    /** For a call that no limit applies to. */
    public static final Admission FREE = new Admission(List.of(), List.of(), true);

    private final List<Verdict> verdicts;
    private final List<Ticket> tickets;
    private final boolean allowed;

    Admission(List<Verdict> verdicts, List<Ticket> tickets, boolean allowed) {
        this.verdicts = verdicts;
        this.tickets = tickets;
        this.allowed = allowed;
    }

    /** A view of readings that charged nothing. */
    public static Admission of(Verdict uncharged) {
        return new Admission(List.of(uncharged), List.of(), !uncharged.blocks());
    }

    public List<Ticket> tickets() {
        return tickets;
    }

    @Override
    public boolean isAllowed() {
        return allowed;
    }

    @Override
    public boolean isUnavailable() {
        return !allowed && !isBlockedBy(Status.REFUSED) && !isBlockedBy(Status.NEVER_FITS);
    }

    private boolean isBlockedBy(Status status) {
        return verdicts.stream().anyMatch(verdict -> verdict.blocks() && verdict.status() == status);
    }

    @Override
    public List<Quota> getQuotas() {
        List<Quota> quotas = new ArrayList<>(2);
        verdicts.forEach(verdict -> LimitQuota.addAll(verdict, !allowed && verdict.charged(), quotas));
        return Collections.unmodifiableList(quotas);
    }

    @Override
    public Optional<Duration> getRetryAfter() {
        if (allowed || isBlockedBy(Status.NEVER_FITS)) {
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
        Engine.checkCost(actualCost);
        tickets.forEach(ticket -> ticket.settle(actualCost));
    }

    public boolean awaitsOutcome() {
        for (Ticket ticket : tickets) {
            if (ticket.awaitsOutcome()) {
                return true;
            }
        }
        return false;
    }

    /** Applies {@code count} and {@code reset-on-success}, and frees the slots. */
    public void finish(boolean failed) {
        tickets.forEach(ticket -> ticket.finish(failed));
    }

    @Override
    public void close() {
        for (Ticket ticket : tickets) {
            ticket.releaseSlots();
        }
    }

    @Override
    public String toString() {
        return (allowed ? "allowed " : "refused ") + getQuotas();
    }
}
