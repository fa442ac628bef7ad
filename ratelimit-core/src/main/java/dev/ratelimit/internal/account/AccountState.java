package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The bookkeeping of a request that has more to it than one plain charge.
 *
 * <p>It has a {@link SharedCharge} for each rule and caller, which says what the request has paid so far. An entry goes
 * through two steps. {@link #plan} compares its claims with what is paid, and asks the engine only for the rest.
 * {@link #applyVerdicts} then gives the entry its charges and slots, or withdraws its shares if it was refused. When
 * the request ends, {@link #close} ends the entries that are still open.
 *
 * <p>An entry that could share a charge which another entry is still asking for is held back until that verdict comes.
 * Without this, two calls at once would both pay. Every method runs under the account's lock, and so must reach the
 * engine only through its {@link Outbox}.
 */
final class AccountState {
    /** Beyond this many, a call that would end with its request ends when it returns. */
    private static final int MAX_OPEN_ENTRIES = 10_000;

    private final Account account;
    // Only an entrance's first call adds to these two lists, so the application's annotations bound both.
    private final List<SharedCharge> sharedCharges = new ArrayList<>(2);
    private final List<Entry> firstCalls = new ArrayList<>(2);
    // These entries wait for the verdict on another call, whose charge they may then share.
    private final List<Entry> heldBack = new ArrayList<>(0);
    private final List<Entry> open = new ArrayList<>(2);
    private final List<Consumer<Outcome>> lastSteps = new ArrayList<>(0);
    private final ShownQuotas shown = new ShownQuotas();

    AccountState(Account account) {
        this.account = account;
    }

    /**
     * Records the request's first entry, whose claims the account has asked already. They are plain and nothing was paid
     * before them, so all of each was owed, and no amendment follows.
     */
    void recordFirst(Entry first) {
        Entry.State reached = first.state;
        Outbox outbox = new Outbox();
        owedBy(first);
        if (reached != Entry.State.DECIDING) {
            applyVerdicts(first, outbox);
        }
        if (reached == Entry.State.ENDED) {
            first.end(Outcome.CUT_SHORT, outbox);
        }
        assert outbox.isEmpty();
    }

    ShownQuotas shown() {
        return shown;
    }

    /** Shares what the request has paid already, and asks for the rest. */
    void plan(Entry entry, Outbox outbox) {
        List<Claim> owed = owedBy(entry);
        if (owed != null) {
            outbox.ask(owed, entry);
        }
    }

    /** Null if the entry is held back. */
    private @Nullable List<Claim> owedBy(Entry entry) {
        List<ChargePlan> chargePlans = ChargePlan.of(entry.claims);
        boolean firstCall = account.isRequest() && !wasCalled(entry.entrance);
        for (ChargePlan chargePlan : chargePlans) {
            SharedCharge shared = sharedChargeFor(chargePlan.claim(), false);
            if (firstCall && shared != null && shared.deciding != null) {
                // Otherwise both entries would find the rule unpaid, and both would pay.
                heldBack.add(entry);
                return null;
            }
        }
        if (firstCall) {
            firstCalls.add(entry);
        }
        List<Claim> owed = new ArrayList<>(chargePlans.size());
        for (ChargePlan chargePlan : chargePlans) {
            Optional.ofNullable(chargePlan.plan(entry, sharedChargeFor(chargePlan.claim(), firstCall), firstCall))
                    .ifPresent(owed::add);
        }
        entry.chargePlans = chargePlans;
        return owed;
    }

    /** A filter that is passed again, as on a retry, is still on the request's way in. */
    private boolean wasCalled(Entrance entrance) {
        return entrance instanceof Entrance.Annotated
                && firstCalls.stream().anyMatch(call -> call.entrance.equals(entrance));
    }

    private @Nullable SharedCharge sharedChargeFor(Claim claim, boolean opening) {
        for (SharedCharge shared : sharedCharges) {
            if (shared.claim.sharesBucketsWith(claim)) {
                return shared;
            }
        }
        if (!opening) {
            return null;
        }
        SharedCharge shared = new SharedCharge(claim);
        sharedCharges.add(shared);
        return shared;
    }

    /** The entry's verdicts have come. */
    void applyVerdicts(Entry entry, Outbox outbox) {
        if (entry.isAllowed()) {
            admit(entry, outbox);
        } else {
            entry.state = Entry.State.REFUSED;
            account.advance(RequestPhase.CALL_REFUSED);
            entry.chargePlans.forEach(chargePlan -> chargePlan.withdraw(entry, outbox));
            neverBegins(entry);
            sharedCharges.removeIf(
                    shared -> entry.equals(shared.deciding) && shared.charge == null && shared.slot == null);
        }
        for (SharedCharge shared : sharedCharges) {
            shared.deciding = entry.equals(shared.deciding) ? null : shared.deciding;
        }
        List<Entry> waiting = List.copyOf(heldBack);
        heldBack.clear();
        waiting.forEach(next -> plan(next, outbox));
    }

    /** A call that was refused or abandoned does no work, so the next call at its entrance still counts as the first. */
    void neverBegins(Entry entry) {
        firstCalls.remove(entry);
    }

    private void admit(Entry entry, Outbox outbox) {
        boolean abandoned = entry.state == Entry.State.ABANDONED;
        entry.state = Entry.State.ADMITTED;
        Iterator<Verdict> verdicts = entry.verdicts().iterator();
        for (ChargePlan chargePlan : entry.chargePlans) {
            Verdict verdict = chargePlan.isAsked() ? verdicts.next() : null;
            if (verdict != null && account.isRequest()) {
                shown.add(verdict);
            }
            chargePlan.pay(entry, verdict, shown, outbox);
        }
        if (abandoned) {
            neverBegins(entry);
            entry.end(Outcome.NEVER_BEGAN, outbox);
        } else if (entry.entrance instanceof FilterStage && !endsWithRequest(entry)) {
            // No end will be reported for it, and it must not pass for a success.
            entry.end(Outcome.CUT_SHORT, outbox);
        }
    }

    boolean endsWithRequest(Entry entry) {
        return account.phase().isOpen() && open.size() < MAX_OPEN_ENTRIES && open.add(entry);
    }

    boolean addLastStep(Consumer<Outcome> step) {
        return account.phase().isOpen() && lastSteps.size() < MAX_OPEN_ENTRIES && lastSteps.add(step);
    }

    boolean countsRejections() {
        return sharedCharges.stream().anyMatch(shared -> shared.claim.rule().countsRejections());
    }

    void credentialsAccepted(Outbox outbox) {
        open.forEach(entry -> entry.credentialsAccepted(outbox));
    }

    Stream<Slot> openSlots() {
        return open.stream().flatMap(entry -> entry.slots.stream());
    }

    /** The request's slots: one for each rule and caller, whichever entrance took it. */
    Stream<Verdict> heldSlots() {
        return sharedCharges.stream()
                .map(shared -> shared.slot)
                .filter(slot -> slot != null && slot.isHeld())
                .map(Slot::verdict);
    }

    List<Consumer<Outcome>> takeLastSteps() {
        List<Consumer<Outcome>> steps = List.copyOf(lastSteps);
        lastSteps.clear();
        return steps;
    }

    /** Gives back what the filters reserved, unless the handler has begun. */
    void refundReserved(Outbox outbox) {
        for (Entry entry : open) {
            if (account.phase() != RequestPhase.BEGAN && entry.entrance instanceof FilterStage) {
                List<Charge> standing = entry.holds.stream()
                        .map(Entry.Hold::charge)
                        .filter(Charge::stands)
                        .toList();
                entry.end(Outcome.NEVER_BEGAN, outbox);
                standing.stream()
                        .filter(charge -> !charge.stands())
                        .map(charge -> charge.verdict().claim())
                        .forEach(claim -> shown.giveBack(claim, claim.unitsTaken(), true));
            }
        }
    }

    /** The request is over. */
    void close(Outcome outcome, Outbox outbox) {
        if (account.phase().isRefusedBy(outcome)) {
            refundReserved(outbox);
        }
        if (account.wasNotServed(outcome)) {
            open.stream()
                    .filter(entry -> entry.entrance instanceof FilterStage)
                    .flatMap(entry -> entry.holds.stream())
                    .forEach(hold -> hold.charge().notServed());
        }
        open.forEach(entry -> entry.end(outcome, outbox));
        open.clear();
    }
}
