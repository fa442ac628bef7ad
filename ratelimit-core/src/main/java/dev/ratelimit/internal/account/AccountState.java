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

/** The tabs and open entries of a request that has more to it than one plain charge. Guarded by its account's lock. */
final class AccountState {
    /** Further calls that would end with their request end when they return. */
    private static final int MAX_OPEN_ENTRIES = 10_000;

    private final Account account;
    // Only an entrance's first call opens tabs, so the application's annotations bound both.
    private final List<SharedCharge> tabs = new ArrayList<>(2);
    private final List<Entry> firstCalls = new ArrayList<>(2);
    // They wait for the verdict on another call, which may pay for them too.
    private final List<Entry> heldBack = new ArrayList<>(0);
    private final List<Entry> open = new ArrayList<>(2);
    private final List<Consumer<Outcome>> lastSteps = new ArrayList<>(0);
    private final ShownQuotas shown = new ShownQuotas();

    /** Begins with the entry that the account has kept so far, whose claims are asked already. */
    AccountState(Account account, @Nullable Entry only) {
        this.account = account;
        if (only != null) {
            // Its charges are plain, so nothing follows from booking them late.
            Outbox unsent = new Outbox();
            plan(only, unsent);
            Entry.State state = only.state;
            if (state != Entry.State.DECIDING) {
                book(only, unsent);
            }
            if (state == Entry.State.ENDED) {
                only.end(Outcome.CUT_SHORT, unsent);
            }
        }
    }

    ShownQuotas shown() {
        return shown;
    }

    /** Shares what the request has paid already, and asks for the rest. */
    void plan(Entry entry, Outbox outbox) {
        List<ChargePlan> bills = ChargePlan.of(entry.claims);
        boolean firstCall = account.isRequest() && !wasCalled(entry.entrance);
        for (ChargePlan bill : bills) {
            SharedCharge tab = tabFor(bill.claim(), false);
            if (firstCall && tab != null && tab.deciding != null) {
                // Or both would find the rule unpaid.
                heldBack.add(entry);
                return;
            }
        }
        if (firstCall) {
            firstCalls.add(entry);
        }
        List<Claim> owed = new ArrayList<>(bills.size());
        for (ChargePlan bill : bills) {
            Optional.ofNullable(bill.plan(entry, tabFor(bill.claim(), firstCall), firstCall))
                    .ifPresent(owed::add);
        }
        entry.bills = bills;
        outbox.ask(owed, entry);
    }

    /** A filter that is passed again, as on a retry, is still on the request's way in. */
    private boolean wasCalled(Entrance entrance) {
        return entrance instanceof Entrance.Annotated
                && firstCalls.stream().anyMatch(call -> call.entrance.equals(entrance));
    }

    private @Nullable SharedCharge tabFor(Claim claim, boolean opening) {
        for (SharedCharge tab : tabs) {
            if (tab.claim.sharesBucketsWith(claim)) {
                return tab;
            }
        }
        if (!opening) {
            return null;
        }
        SharedCharge tab = new SharedCharge(claim);
        tabs.add(tab);
        return tab;
    }

    /** The entry's verdicts have come. */
    void book(Entry entry, Outbox outbox) {
        if (entry.isAllowed()) {
            admit(entry, outbox);
        } else {
            entry.state = Entry.State.REFUSED;
            account.advance(RequestPhase.CALL_REFUSED);
            entry.bills.forEach(bill -> bill.withdraw(entry, outbox));
            // It did no work, so the next call is still the first.
            firstCalls.remove(entry);
            tabs.removeIf(tab -> entry.equals(tab.deciding) && tab.charge == null && tab.slot == null);
        }
        for (SharedCharge tab : tabs) {
            tab.deciding = entry.equals(tab.deciding) ? null : tab.deciding;
        }
        List<Entry> waiting = List.copyOf(heldBack);
        heldBack.clear();
        waiting.forEach(next -> plan(next, outbox));
    }

    private void admit(Entry entry, Outbox outbox) {
        boolean abandoned = entry.state == Entry.State.ABANDONED;
        entry.state = Entry.State.ADMITTED;
        Iterator<Verdict> verdicts = entry.verdicts().iterator();
        for (ChargePlan bill : entry.bills) {
            Verdict verdict = bill.isAsked() ? verdicts.next() : null;
            if (verdict != null && account.isRequest()) {
                shown.add(verdict);
            }
            bill.pay(entry, verdict, shown, outbox);
        }
        if (abandoned) {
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

    boolean guardsLogin() {
        return tabs.stream().anyMatch(tab -> tab.claim.rule().guardsLogin());
    }

    void acquit(Outbox outbox) {
        open.forEach(entry -> entry.acquit(outbox));
    }

    Stream<Slot> openSlots() {
        return open.stream().flatMap(entry -> entry.slots.stream());
    }

    /** One for each rule and caller, whichever entrance took it. */
    Stream<Verdict> heldSlots() {
        return tabs.stream()
                .map(tab -> tab.slot)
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
