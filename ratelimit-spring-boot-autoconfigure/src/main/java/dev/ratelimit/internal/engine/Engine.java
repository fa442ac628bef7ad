package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/** The one decision loop behind the filter, the annotation and the API. */
public final class Engine implements AutoCloseable {

    /** Above every limit, and small enough for the stores' arithmetic. */
    static final long MAX_COST = Limit.MAX_COUNT + 1;

    private static final Log LOG = LogFactory.getLog(Engine.class);

    private final Rulebook rulebook;
    private final Callers callers;
    private final BudgetSelector budgets;
    private final Store store;
    private final WaitingRoom waitingRoom;
    private final SlotKeeper slots = new SlotKeeper();
    private final RefusedCallers refused = new RefusedCallers();
    private final Set<String> failedShadowRules = ConcurrentHashMap.newKeySet();

    public Engine(Rulebook rulebook, Callers callers, BudgetSelector budgets, Store store, WaitingRoom waitingRoom) {
        this.rulebook = rulebook;
        this.callers = callers;
        this.budgets = budgets;
        this.store = store;
        this.waitingRoom = waitingRoom;
    }

    public Rulebook rulebook() {
        return rulebook;
    }

    public Callers callers() {
        return callers;
    }

    public BudgetSelector budgets() {
        return budgets;
    }

    public Store store() {
        return store;
    }

    public RefusedCallers refused() {
        return refused;
    }

    /** Decides one stage of a request, with one call to the store. */
    public Admission admit(List<Charge> charges, CallContext call) {
        Visit visit = call.visit();
        List<Claim> claims = new ArrayList<>(charges.size());
        List<Charge> claimed = new ArrayList<>(charges.size());
        for (Charge charge : charges) {
            Claim claim = claimOf(charge, () -> call);
            if (claim != null && !mergeInto(claims, claim, charge)) {
                claim = unpaidPart(claim, charge, visit);
                if (claim != null) {
                    claims.add(claim);
                    claimed.add(charge);
                }
            }
        }
        if (claims.isEmpty()) {
            return Admission.FREE;
        }
        Admission admission = decide(claims, claimed, visit.patience());
        for (Ticket ticket : admission.tickets()) {
            visit.add(
                    ticket,
                    claimed.stream()
                            .anyMatch(charge -> charge.price() != null
                                    && charge.rule()
                                            .rule()
                                            .id()
                                            .equals(ticket.rule().id())));
        }
        if (admission.isAllowed()) {
            call.publishQuotas();
        } else {
            visit.noteRefusal();
        }
        return admission;
    }

    /** Decides a call that stands alone, whatever request it is made in. */
    Admission admitAlone(Charge charge, Supplier<CallContext> call) {
        Claim claim = claimOf(charge, call);
        return claim == null ? Admission.FREE : decide(List.of(claim), List.of(charge), new Patience());
    }

    static long checkCost(long cost) {
        if (cost < 0) {
            throw new IllegalArgumentException("A cost can't be negative, but was " + cost);
        }
        return Math.min(cost, MAX_COST);
    }

    private @Nullable Claim claimOf(Charge charge, Supplier<CallContext> call) {
        ActiveRule active = charge.rule();
        Rule rule = active.rule();
        if (active.mode() == Mode.DISABLED || isExempt(rule, call)) {
            return null;
        }
        try {
            Caller caller = charge.caller().get();
            Budget budget = budgets.select(active, caller, call);
            long cost = checkCost(
                    charge.price() == null
                            ? rule.costOf(call.get().method())
                            : charge.price().getAsLong());
            return budget.meters().isEmpty() ? null : new Claim(budget, caller.digest(), cost);
        } catch (RuntimeException e) {
            if (active.mode() != Mode.SHADOW) {
                throw e;
            }
            if (failedShadowRules.add(rule.name())) {
                LOG.error("The shadow rule '" + rule.name() + "' failed and was skipped. This is logged once.", e);
            }
            return null;
        }
    }

    private static boolean isExempt(Rule rule, Supplier<CallContext> call) {
        if (rule.exempt() == null) {
            return false;
        }
        String address = call.get().address();
        return address != null && rule.exempt().addresses().test(address);
    }

    /** A rule named twice for one caller, on a class and on its method, is one claim. A stated price wins. */
    private static boolean mergeInto(List<Claim> claims, Claim claim, Charge charge) {
        for (int i = 0; i < claims.size(); i++) {
            if (claims.get(i).budget().rule().id().equals(claim.budget().rule().id())
                    && claims.get(i).caller().equals(claim.caller())) {
                if (charge.price() != null) {
                    claims.set(i, claim);
                }
                return true;
            }
        }
        return false;
    }

    private static @Nullable Claim unpaidPart(Claim claim, Charge charge, Visit visit) {
        Ticket paid = visit.paid(claim.budget().rule(), claim.caller());
        if (paid == null) {
            return claim;
        }
        if (charge.price() != null) {
            // A stated price takes the place of the rule's own cost, and each priced call pays its own.
            if (!visit.hasOwnPrice(paid)) {
                paid.cancel();
            }
            return claim;
        }
        return claim.budget().hasSlots() && !paid.holdsSlots() ? new Claim(claim.budget(), claim.caller(), 0) : null;
    }

    private Admission decide(List<Claim> claims, List<Charge> charges, Patience patience) {
        List<Verdict> verdicts = store.acquire(claims, patience);
        List<Ticket> tickets = new ArrayList<>(verdicts.size());
        boolean allowed = true;
        Verdict slowest = null;
        long delayMicros = 0;
        for (Verdict verdict : verdicts) {
            allowed &= !verdict.blocks();
            if (verdict.charged()) {
                Ticket ticket = new Ticket(verdict, store, patience);
                tickets.add(ticket);
                if (ticket.holdsSlots()) {
                    slots.keep(ticket);
                }
            }
            for (Reading reading : verdict.readings()) {
                if (reading.delayMicros() > delayMicros && verdict.claim().isEnforced()) {
                    slowest = verdict;
                    delayMicros = reading.delayMicros();
                }
            }
        }
        if (allowed && slowest != null && !waitingRoom.waitOut(slowest.claim().caller(), delayMicros)) {
            allowed = false;
            verdicts = new ArrayList<>(verdicts);
            verdicts.set(verdicts.indexOf(slowest), turnedAway(slowest));
        }
        count(verdicts, charges, allowed);
        if (!allowed) {
            tickets.forEach(Ticket::cancel);
        }
        return new Admission(verdicts, allowed ? tickets : List.of(), allowed);
    }

    /** With no place to wait in, the request is refused until it would not have had to wait. */
    private static Verdict turnedAway(Verdict verdict) {
        List<Reading> readings = verdict.readings().stream()
                .map(reading -> reading.delayMicros() == 0
                        ? reading
                        : reading.withWait(Reading.Fit.LATER, reading.delayMicros())
                                .withRemaining(0))
                .toList();
        return Verdict.of(verdict.claim(), readings, verdict.source(), false);
    }

    private void count(List<Verdict> verdicts, List<Charge> charges, boolean allowed) {
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict verdict = verdicts.get(i);
            if (allowed || verdict.status() != Verdict.Status.ALLOWED) {
                charges.get(i).rule().counts().add(verdict);
            }
            if (verdict.status() == Verdict.Status.REFUSED || verdict.status() == Verdict.Status.NEVER_FITS) {
                refused.add(verdict.claim());
            }
        }
    }

    /** Renews running work's slots now, as the background thread does every few seconds. */
    public void renewSlots() {
        slots.renew();
    }

    @Override
    public void close() {
        slots.close();
    }
}
