package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A store's answer to one claim. A verdict that granted something is also the handle through which that is refunded or
 * released.
 *
 * @param readings one for each bucket of the claim's budget, in order; none if no store was asked
 * @param charged false for a claim that had room but was sent together with one that had none. A rule in shadow charges
 *     its {@link CounterBucket} also when it would have refused.
 */
public record Verdict(Claim claim, Status status, List<Reading> readings, Source source, boolean charged) {

    public enum Status {
        ALLOWED,
        REFUSED,
        NEVER_FITS,
        MISSING_KEY,
        SHED,
        UNAVAILABLE
    }

    /** The stores come first, from the cheapest to ask. */
    public enum Source {
        MEMORY,
        REDIS,
        POSTGRES,
        LEASE,
        REMEMBERED,
        FALLBACK
    }

    public static Verdict of(Claim claim, List<Reading> readings, Source source, boolean groupAllowed) {
        Status status = Status.ALLOWED;
        for (int i = 0; i < readings.size(); i++) {
            Reading reading = readings.get(i);
            if (reading.fit() == Reading.Fit.NEVER) {
                status = Status.NEVER_FITS;
            } else if (reading.fit() == Reading.Fit.LATER && status == Status.ALLOWED) {
                status = Status.REFUSED;
            }
        }
        return new Verdict(
                claim,
                status,
                readings,
                source,
                groupAllowed && (status == Status.ALLOWED || claim.countsWhenRefused()));
    }

    /** An answer that rests on no count. */
    public static Verdict uncounted(Claim claim, Status status) {
        return new Verdict(claim, status, List.of(), Source.FALLBACK, false);
    }

    /** An answer that this node gives without asking a store. */
    public static Verdict unasked(Claim claim, Status status) {
        return new Verdict(claim, status, List.of(), Source.MEMORY, false);
    }

    /** A refusal that this node gives by itself, and that ends after so long. */
    public static Verdict refusedFor(Claim claim, long micros, long nowMicros) {
        List<Reading> readings = claim.budget().buckets().stream()
                .map(bucket -> bucket instanceof LimitBucket && bucket.neverFits(0)
                        ? new Reading(Reading.Fit.LATER, 0, 0, 0, micros, nowMicros + micros, 0, 0)
                        : new Reading(
                                Reading.Fit.NOW,
                                bucket.limit().count(),
                                bucket.limit().burst(),
                                0,
                                0,
                                nowMicros + micros,
                                0,
                                0))
                .toList();
        return of(claim, readings, Source.MEMORY, false);
    }

    public Rule rule() {
        return claim.rule();
    }

    public List<LimitBucket> limits() {
        return claim.budget().limits();
    }

    /** Whether this verdict stops the request. */
    public boolean blocks() {
        return status != Status.ALLOWED && claim.isEnforced();
    }

    public static boolean anyBlocks(List<Verdict> verdicts) {
        for (int i = 0; i < verdicts.size(); i++) {
            if (verdicts.get(i).blocks()) {
                return true;
            }
        }
        return false;
    }

    /** Until every bucket that refused has room. */
    public long retryMicros() {
        long longest = 0;
        for (Reading reading : readings) {
            if (reading.fit() == Reading.Fit.LATER) {
                longest = Math.max(longest, reading.waitMicros());
            }
        }
        return longest;
    }

    /** The ban's reading, if the caller is banned. */
    public @Nullable Reading ban() {
        Reading last = claim.budget().ban() == null || readings.isEmpty() ? null : readings.get(readings.size() - 1);
        return last != null && last.fit() != Reading.Fit.NOW ? last : null;
    }

    /** How many of the caller's requests are in flight and may come to count, this one included if it was granted. */
    public long requestsInFlight() {
        InFlightBucket inFlight = claim.budget().inFlight();
        return inFlight == null || readings.isEmpty()
                ? 0
                : inFlight.limit().count() - readings.get(limits().size()).remaining();
    }

    /**
     * Gives this request's entry in the {@link InFlightBucket} as a verdict on a slot, so that it can be renewed and
     * released like one. Null if there is none.
     */
    public @Nullable Verdict inFlightSlot() {
        Budget whole = claim.budget();
        InFlightBucket inFlight = charged && status == Status.ALLOWED ? whole.inFlight() : null;
        if (inFlight == null) {
            return null;
        }
        Budget slots = Budget.of(rule(), List.of(inFlight.asSlots()), null, false, whole.counts(), List.of());
        return new Verdict(claim.with(slots, 1), status, List.of(readings.get(limits().size())), source, true);
    }

    /** Whether its {@link CounterBucket} had no room. */
    public boolean isRefusedByCounter() {
        int at = claim.budget().counterAt();
        return at >= 0 && !readings.isEmpty() && readings.get(at).fit() != Reading.Fit.NOW;
    }

    /** Whether this very refusal began the ban. */
    public boolean startedBan() {
        Reading ban = ban();
        return ban != null && ban.stamp() != 0 && source != Source.REMEMBERED;
    }

    /** How long a leaky bucket wants the caller to wait for its turn. */
    public long delayMicros() {
        long longest = 0;
        for (int i = 0; i < readings.size(); i++) {
            longest = Math.max(longest, readings.get(i).delayMicros());
        }
        return longest;
    }

    public Verdict from(Source other) {
        return new Verdict(claim, status, readings, other, charged);
    }

    public boolean holdsSlots() {
        return charged && claim.budget().hasSlots() && status == Status.ALLOWED;
    }

    /** As {@link Layer#name}. */
    public void name(Object route) {
        claim.budget().layers().forEach(layer -> layer.name(this, route));
    }

    /** As {@link Layer#fail}. */
    public void fail() {
        claim.budget().layers().forEach(layer -> layer.fail(this));
    }

    /** As {@link Layer#pause}. */
    public void pause(CompletableFuture<?> until) {
        if (holdsSlots()) {
            claim.budget().layers().forEach(layer -> layer.pause(this, until));
        }
    }

    /** Gives this verdict as it reads once all that it took has been given back. */
    public Verdict refunded() {
        List<Reading> restored = new ArrayList<>(readings);
        List<LimitBucket> limits = claim.budget().limits();
        for (int i = 0; i < limits.size(); i++) {
            Reading reading = readings.get(i);
            long beyond = Math.min(claim.cost(), reading.level().beyond());
            restored.set(
                    i,
                    reading.withRemaining(reading.remaining() + limits.get(i).amountFor(claim.unitsTaken()) - beyond));
        }
        return new Verdict(claim, status, restored, source, false);
    }
}
