package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.ListIterator;
import java.util.concurrent.CompletableFuture;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The units that a request has paid under one rule for one caller. Several calls may share it. It is reserved while
 * none of them has begun, and is refunded if none ever does. Guarded by its account's lock.
 */
final class Charge {
    private enum State {
        /** A call holds it. When the last one leaves, it is KEPT or GONE. A stated cost makes it GONE. */
        HELD,
        /** It counts. A later call that shares it makes it HELD again. */
        KEPT,
        /** It was given back, cleared or replaced, and pays for nothing any more. */
        GONE
    }

    /**
     * Units go back to the window or log entry that they were taken from, so each grant is kept apart.
     *
     * @param isEstimate whether its units are only reserved, until they are confirmed
     */
    private record Part(
            CompletableFuture<Verdict> grant,
            long units,
            boolean isEstimate,
            @Nullable Part earlier) {}

    private final Verdict verdict;
    private @Nullable Part newest;
    private long units;
    private int holders = 1;
    private boolean isFinal;
    private boolean wasShared;
    private boolean isWaived;
    /** Whether it stands for a cost that is only reserved. */
    boolean isEstimate;

    /** Whether a filter made this charge as an estimate, which is confirmed if the charge is kept. */
    boolean isProvisional;

    private State state = State.HELD;
    private RuleOutcome combinedOutcome = RuleOutcome.NEVER_BEGAN;

    /** Begins with one holder, and {@code units} of what the verdict granted. */
    Charge(Verdict verdict, long units) {
        this.verdict = verdict;
        add(verdict, units);
    }

    /** Takes in units that were granted for the same call. */
    void add(Verdict granted, long added) {
        push(completedFuture(granted), added, granted.claim().isEstimate());
    }

    Verdict verdict() {
        return verdict;
    }

    long units() {
        return units;
    }

    boolean isHeld() {
        return state == State.HELD;
    }

    boolean stands() {
        return state != State.GONE;
    }

    Rule rule() {
        return verdict.rule();
    }

    /** Adds a holder. Call it only while the charge {@link #stands}. */
    void share() {
        holders++;
        wasShared = true;
        state = State.HELD;
    }

    /** Its request came to no handler. Unless an annotated call has shared it, it paid for no work. */
    void notServed() {
        isWaived = !wasShared && verdict.claim().attachment() != null;
    }

    /** The last holder to leave applies {@code count}: the charge stays if any of them ended as the rule counts. */
    void leave(Outcome outcome, Outbox outbox) {
        combinedOutcome = combinedOutcome.and(outcome.under(rule()));
        if (--holders > 0 || state == State.GONE) {
            return;
        }
        if (rule().resetOnSuccess() && combinedOutcome == RuleOutcome.SUCCEEDED) {
            take(units, (part, taken) -> {});
            outbox.add(engine -> engine.amend(verdict, Amendment.CLEAR));
            state = State.GONE;
        } else if (isWaived && combinedOutcome.isCountedUnder(rule().count())) {
            take(
                    units,
                    (part, taken) -> send(
                            part.grant().thenApply(Charge::ofCounterAlone),
                            Amendment.by(-taken),
                            new CompletableFuture<>(),
                            outbox));
            state = State.GONE;
        } else if (isFinal || combinedOutcome.isCountedUnder(rule().count())) {
            if (isProvisional) {
                change(units, true, outbox);
            }
            if (verdict.claim().budget().reserves()) {
                resize(verdict.claim().cost(), outbox);
            }
            state = State.KEPT;
        } else {
            retire(outbox);
        }
    }

    /**
     * The rates beside an extension's counter guard against floods, so they count a request even if nothing served it.
     */
    private static Verdict ofCounterAlone(Verdict granted) {
        Claim claim = granted.claim();
        return new Verdict(
                claim.with(claim.budget().withLimits(List.of()), claim.cost()),
                granted.status(),
                List.of(),
                granted.source(),
                granted.charged());
    }

    /**
     * Takes over the units of the charge that this one replaces, up to {@code cost}. If this charge is an estimate they
     * become reserved, so that they lapse if the node dies.
     */
    void absorb(Charge replaced, long cost, Outbox outbox) {
        replaced.take(Math.min(replaced.units, cost - units), (part, taken) -> {
            if (isEstimate != part.isEstimate()) {
                send(
                        part.grant(),
                        Amendment.by(0).confirming(isEstimate ? -taken : taken),
                        new CompletableFuture<>(),
                        outbox);
            }
            push(part.grant(), taken, isEstimate);
        });
    }

    void retire(Outbox outbox) {
        resize(0, outbox);
        state = State.GONE;
    }

    /** Sets the real cost. With {@code winsOverCount}, it stays however the call ends. */
    void settle(long wanted, boolean winsOverCount, Outbox outbox) {
        isFinal |= winsOverCount;
        change(wanted, true, outbox);
    }

    /** The real cost is not known. An estimate that is only reserved becomes the cost, unless the work failed. */
    void settleUnknown(boolean failed, Outbox outbox) {
        if (isEstimate) {
            change(failed ? 0 : units, true, outbox);
        }
    }

    void resize(long wanted, Outbox outbox) {
        change(wanted, false, outbox);
    }

    /** A part's refund or debt and its confirmation go in one amendment. */
    private void change(long wanted, boolean confirms, Outbox outbox) {
        if (state == State.GONE) {
            return;
        }
        List<Part> parts = new ArrayList<>();
        long surplus = Math.max(0, units - wanted);
        long debt = Math.max(0, wanted - units);
        take(units, (part, all) -> parts.add(part));
        CompletableFuture<Verdict> owed = new CompletableFuture<>();
        boolean isDebtSent = debt == 0;
        for (ListIterator<Part> all = parts.listIterator(); all.hasNext(); ) {
            Part part = all.next();
            long refunded = Math.min(surplus, part.units());
            surplus -= refunded;
            long confirmed = confirms && part.isEstimate() ? part.units() - refunded : 0;
            if (confirmed > 0 && !isDebtSent) {
                isDebtSent = true;
                send(part.grant(), Amendment.by(debt).confirming(confirmed), owed, outbox);
            } else if (refunded > 0 || confirmed > 0) {
                send(part.grant(), Amendment.by(-refunded).confirming(confirmed), new CompletableFuture<>(), outbox);
            }
            all.set(new Part(part.grant(), part.units() - refunded, part.isEstimate() && !confirms, null));
        }
        if (!isDebtSent) {
            outbox.add(engine ->
                    engine.amend(verdict, Amendment.by(debt)).whenComplete((held, failure) -> owed.complete(held)));
        }
        for (int i = parts.size() - 1; i >= 0; i--) {
            push(parts.get(i).grant(), parts.get(i).units(), parts.get(i).isEstimate());
        }
        push(owed, debt, false);
    }

    private static void send(
            CompletableFuture<Verdict> grant, Amendment amendment, CompletableFuture<Verdict> answer, Outbox outbox) {
        outbox.add(engine -> grant.thenCompose(
                        held -> held.charged() ? engine.amend(held, amendment) : completedFuture(held))
                .whenComplete((held, failure) -> answer.complete(held)));
    }

    private void push(CompletableFuture<Verdict> grant, long added, boolean isEstimate) {
        if (added > 0) {
            newest = new Part(grant, added, isEstimate, newest);
            units += added;
        }
    }

    private void take(long wanted, ObjLongConsumer<Part> taker) {
        for (long left = wanted; left > 0; ) {
            Part part = requireNonNull(newest);
            long taken = Math.min(left, part.units());
            newest = taken == part.units()
                    ? part.earlier()
                    : new Part(part.grant(), part.units() - taken, part.isEstimate(), part.earlier());
            units -= taken;
            left -= taken;
            taker.accept(part, taken);
        }
    }
}
