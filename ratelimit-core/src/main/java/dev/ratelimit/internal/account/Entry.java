package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One passing of an entrance: the decision on it, and its hold on charges and slots until its work ends. */
public final class Entry extends PendingDecision {
    /** For a charge that no annotation of this entry may settle. */
    static final int NO_POSITION = -1;

    enum State {
        /** Its verdicts lead to ADMITTED or REFUSED, and abandoning it to ABANDONED. */
        DECIDING,
        /** Nobody wants the verdicts. They lead to REFUSED, or to ENDED with a refund. */
        ABANDONED,
        /** Its work, its request's end or abandoning it leads to ENDED. */
        ADMITTED,
        REFUSED,
        ENDED
    }

    record Hold(Charge charge, int position) {}

    // Transient, so that a JSON library leaves it out of the decision.
    public final transient Entrance entrance;
    /** By the position of the annotation, with null where a rule asks nothing. */
    final List<? extends @Nullable Claim> claims;

    // Guarded by the account's lock. Until the account has a state, its first entry has no plans, holds or slots.
    State state = State.DECIDING;
    List<ChargePlan> chargePlans = List.of();
    List<Hold> holds = List.of();
    List<Slot> slots = List.of();

    Entry(Account account, Entrance entrance, List<? extends @Nullable Claim> claims) {
        super(account);
        this.entrance = entrance;
        this.claims = claims;
    }

    @Override
    public void decided(List<Verdict> verdicts) {
        account.trace(verdicts);
        account.decided(this, verdicts);
        announce();
    }

    /** Whether anything depends on how or when the work ends. Ask once it is decided. */
    public boolean awaitsOutcome() {
        synchronized (account) {
            return !slots.isEmpty() || countsOutcome();
        }
    }

    /** Whether {@code count} or {@code reset-on-success} applies to it. */
    public boolean countsOutcome() {
        return anyHold(hold -> hold.charge().rule().countsOutcome());
    }

    public boolean countsRejections() {
        return anyHold(hold -> hold.charge().rule().countsRejections());
    }

    /** Whether it matters which status a failure is answered with. */
    public boolean readsStatus() {
        return anyHold(hold -> hold.charge().rule().failureStatuses() != null);
    }

    /** Whether the annotation at this position made a charge. */
    public boolean paysFor(int position) {
        return anyHold(hold -> hold.position() == position);
    }

    /** This needs no lock. The list is immutable, and it is complete before the decision is announced. */
    private boolean anyHold(Predicate<Hold> test) {
        return !holds.isEmpty() && holds.stream().anyMatch(test);
    }

    /** Whether a cost is only reserved, so that someone must settle it. */
    public boolean holdsEstimate() {
        return anyHold(hold -> hold.charge().isEstimate);
    }

    /** Whether an extension counts any of its claims. */
    boolean hasCounter() {
        return claims.stream().anyMatch(claim -> claim != null && claim.attachment() != null);
    }

    /**
     * Replaces the cost that the annotation at this position stated. The cost of work that failed stands under every
     * {@code count}.
     */
    public CompletableFuture<?> settle(int position, long actualCost, boolean failed) {
        long units = Claim.checkCost(actualCost);
        Optional.ofNullable(claims.get(position)).ifPresent(claim -> claim.checkSettled(actualCost));
        return amendAt(position, (charge, outbox) -> charge.settle(units, failed, outbox));
    }

    /** The annotation at this position has no real cost to give. */
    public CompletableFuture<?> settleUnknown(int position, boolean failed) {
        return amendAt(position, (charge, outbox) -> charge.settleUnknown(failed, outbox));
    }

    /** Makes what was granted ahead for the annotation at this position a part of its charge. */
    public void adopt(int position, Verdict granted) {
        synchronized (account) {
            holds.stream()
                    .filter(hold -> hold.position() == position)
                    .findFirst()
                    .ifPresent(
                            hold -> hold.charge().add(granted, granted.claim().cost()));
        }
    }

    private CompletableFuture<?> amendAt(int position, BiConsumer<Charge, Outbox> change) {
        return account.amend(outbox -> holds.stream()
                .filter(hold -> hold.position() == position)
                .forEach(hold -> change.accept(hold.charge(), outbox)));
    }

    /** For work that runs on after this entry has ended. Gives what holds its slots from now on, if it has any. */
    public @Nullable Entry handOverSlots() {
        synchronized (account) {
            if (slots.isEmpty()) {
                return null;
            }
            Entry work = new Entry(account, entrance, List.of());
            work.state = State.ADMITTED;
            work.slots = slots;
            slots = List.of();
            return work;
        }
    }

    /** The work is over, though its outcome may not be known yet. */
    public CompletableFuture<?> freeSlots() {
        return account.amend(this::leaveSlots);
    }

    /** Applies {@code count} and {@code reset-on-success}, and frees the slots. Later calls do nothing. */
    public CompletableFuture<?> ended(Outcome outcome) {
        // Work often fails only because its client has left, and that must earn no refund.
        return account.amend(
                outbox -> end(outcome.isFailure() && account.wasCutShort() ? Outcome.CUT_SHORT : outcome, outbox));
    }

    /** Nobody wants the decision any more, so its work never begins. It gives up its turn and what it has taken. */
    @SuppressWarnings("FutureReturnValueIgnored") // Nobody is left to wait for the refund.
    public void abandon() {
        account.amend(outbox -> {
            AccountState books = account.state();
            if (state != State.ENDED) {
                books.neverBegins(this);
            }
            state = state == State.DECIDING ? State.ABANDONED : state;
            end(Outcome.NEVER_BEGAN, outbox);
        });
        stopWaiting();
    }

    void hold(Charge charge, int position) {
        holds = with(holds, new Hold(charge, position));
    }

    void hold(Slot slot) {
        slots = with(slots, slot);
    }

    private static <T> List<T> with(List<T> items, T item) {
        return items.isEmpty()
                ? List.of(item)
                : Stream.concat(items.stream(), Stream.of(item)).toList();
    }

    void end(Outcome outcome, Outbox outbox) {
        if (state == State.ADMITTED) {
            state = State.ENDED;
            for (int i = 0; i < holds.size(); i++) {
                holds.get(i).charge().leave(outcome, outbox);
            }
            // The request leaves the in-flight count only after its charges are sent. Otherwise the store could start a
            // ban on a count that is about to be refunded.
            for (int i = 0; i < verdicts().size(); i++) {
                releaseInFlight(verdicts().get(i), outbox);
            }
            if (outcome.isServerError()) {
                slots.forEach(slot -> slot.verdict().fail());
            }
            leaveSlots(outbox);
        }
    }

    /** Gives back what the entry holds under rules that count only rejected credentials. */
    void credentialsAccepted(Outbox outbox) {
        holds.stream()
                .map(Hold::charge)
                .filter(charge -> charge.rule().countsRejections())
                .forEach(charge -> charge.retire(outbox));
        verdicts().stream()
                .filter(verdict -> verdict.rule().countsRejections())
                .forEach(verdict -> releaseInFlight(verdict, outbox));
    }

    private static void releaseInFlight(Verdict verdict, Outbox outbox) {
        Verdict inFlight = verdict.inFlightSlot();
        if (inFlight != null) {
            outbox.add(engine -> engine.release(inFlight));
        }
    }

    private void leaveSlots(Outbox outbox) {
        for (int i = 0; i < slots.size(); i++) {
            slots.get(i).leave(entrance, outbox);
        }
        slots = List.of();
    }
}
