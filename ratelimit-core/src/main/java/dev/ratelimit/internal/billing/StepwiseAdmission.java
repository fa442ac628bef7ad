package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.failure.LocalFallback;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.CounterLevel;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Decides the allowances first, and then the other limits. That is for a store that has them on different shards, and for an outage, in
 * which the node counts down from what it saw last. What an allowance took is given back if another limit refuses.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Each callback takes both outcomes.
final class StepwiseAdmission {
    private final Store store;
    private final List<Claim> claims;
    private final DecisionListener decisionListener;
    private final Consumer<List<Verdict>> then;
    // By the claim's place. Each is null where the claim is not billed.
    private final @Nullable Verdict[] allowances;
    // Pinned while the node has taken a part that is in no journal yet.
    private final @Nullable Meter[] takenAlone;

    StepwiseAdmission(
            Store store, List<Claim> claims, DecisionListener decisionListener, Consumer<List<Verdict>> then) {
        this.store = store;
        this.claims = claims;
        this.decisionListener = decisionListener;
        this.then = then;
        this.allowances = new Verdict[claims.size()];
        this.takenAlone = new Meter[claims.size()];
    }

    /** A claim on the allowance alone. */
    static Claim allowanceOf(Claim claim) {
        Budget budget = claim.budget();
        return claim.with(
                Budget.of(
                        claim.rule(),
                        List.of(Allowance.of(budget)),
                        null,
                        budget.isShadow(),
                        budget.counts(),
                        List.of()),
                claim.cost());
    }

    /** The claim without its allowance, or with a limit that refuses in its place. Null if nothing is left to ask. */
    static @Nullable Claim restOf(Claim claim, boolean isRefused) {
        Budget budget = claim.budget();
        List<LimitBucket> limits = new ArrayList<>(budget.limits());
        String policy = limits.remove(budget.counterAt()).policy();
        // A refusal must start the rule's ban, and a ban needs a limit to stand beside.
        if (isRefused || (limits.isEmpty() && budget.ban() != null)) {
            limits.add(isRefused ? LimitBucket.closed(policy) : LimitBucket.open(policy));
        }
        return limits.isEmpty()
                ? null
                : claim.with(budget.withLimits(limits), claim.cost()).attaching(null);
    }

    /** Asks the store for the allowances from this place on, one after the other. */
    void askFrom(int place) {
        if (place == claims.size()) {
            askForTheRest();
            return;
        }
        Claim claim = claims.get(place);
        if (Customer.of(claim) == null) {
            askFrom(place + 1);
        } else if (claim.cost() > Limit.MAX_COUNT) {
            allowances[place] = neverFits(allowanceOf(claim));
            askFrom(place + 1);
        } else if (!decisionListener.waitsForStore(store.source())) {
            allowances[place] = decideAlone(place);
            askFrom(place + 1);
        } else {
            new Admission(store, List.of(allowanceOf(claim)), decisionListener, new Admission.Listener() {
                        @Override
                        public List<Verdict> verdictsOf(List<Claim> sent, List<Reading> readings, long askedMicros) {

                            return Commands.verdicts(sent, readings, store.source());
                        }

                        @Override
                        public void decided(List<Verdict> verdicts) {
                            allowances[place] = verdicts.get(0);
                            askFrom(place + 1);
                        }

                        @Override
                        public void unanswered() {
                            decided(List.of(decideAlone(place)));
                        }
                    })
                    .withoutRates()
                    .send();
        }
    }

    void decideAlone() {
        for (int place = 0; place < claims.size(); place++) {
            allowances[place] = Customer.of(claims.get(place)) == null ? null : decideAlone(place);
        }
        askForTheRest();
    }

    private static Verdict neverFits(Claim own) {
        long count = Allowance.of(own.budget()).limit().count();
        long now = requireNonNull(Customer.of(own)).ledger().host().clock().nowMicros();
        return Verdict.of(
                own,
                List.of(new Reading(Reading.Fit.NEVER, count, count, 0, 0, now, 0, 0)),
                Verdict.Source.MEMORY,
                false);
    }

    /** What the node knows may be old, so it never tells a customer that they have run out. */
    private Verdict decideAlone(int place) {
        Claim own = allowanceOf(claims.get(place));
        Customer customer = requireNonNull(Customer.of(own));
        Ledger ledger = customer.ledger();
        FailurePolicy policy = own.isEnforced() ? own.rule().onFailure() : FailurePolicy.OPEN;
        if (own.cost() > Limit.MAX_COUNT) {
            return neverFits(own);
        }
        // In memory, no answer means that there is no room for the customer.
        if (store.source() == Verdict.Source.MEMORY) {
            ledger.host()
                    .settings()
                    .warnings()
                    .raise(
                            "full ledger",
                            () ->
                                    "The in-memory store is full, so new billed customers get a 503. Raise ratelimit.memory.capacity.");
        }
        if (policy == FailurePolicy.CLOSED
                || store.source() == Verdict.Source.MEMORY
                || ledger.journal().problemOfWriting() != null
                || !ledger.meters().hasRoomFor(customer.tag())) {
            return Verdict.uncounted(own, Verdict.Status.UNAVAILABLE);
        }
        Terms terms = ledger.host().lastBalances().share(customer.likelyTerms());
        Meter meter = ledger.meters().pin(customer.tag());
        Meters.Part part = ledger.meters().takeAlone(meter, terms, own.cost(), policy == FailurePolicy.OPEN);
        if (policy == FailurePolicy.LOCAL && part.remaining() < 0) {
            ledger.meters().unpin(meter);
            return Verdict.uncounted(own, Verdict.Status.UNAVAILABLE);
        }
        takenAlone[place] = meter;
        StoreClock clock = ledger.host().clock();
        boolean isStoreTime = clock.isSet();
        Claim held =
                own.attaching(new Hold(customer, terms, JournalEntry.SERVED_ALONE, clock.nowMicros(), isStoreTime));
        return policy == FailurePolicy.OPEN
                ? new Verdict(held, Verdict.Status.ALLOWED, List.of(), Verdict.Source.FALLBACK, true)
                : Verdict.of(held, List.of(readingOf(part, terms, ledger)), Verdict.Source.FALLBACK, true);
    }

    static Reading readingOf(Meters.Part part, Terms terms, Ledger ledger) {
        long count = LocalFallback.part(terms.allowance(), ledger.host().nodes().getAsInt());
        long waitMicros =
                Math.max(1, part.periodEndMicros() - ledger.host().clock().nowMicros());
        return new Reading(
                Reading.Fit.NOW,
                count,
                count,
                part.remaining(),
                waitMicros,
                part.periodEndMicros(),
                0,
                0,
                new CounterLevel(0, 0, 0, 0));
    }

    private void askForTheRest() {
        List<Claim> rest = new ArrayList<>();
        List<Integer> places = new ArrayList<>();
        boolean isAlone = false;
        for (int place = 0; place < claims.size(); place++) {
            Verdict allowance = allowances[place];
            Claim claim = claims.get(place);
            if (allowance != null && allowance.blocks() && allowance.status() == Verdict.Status.UNAVAILABLE) {
                giveBack();
                then.accept(LedgerStore.unavailable(claims));
                return;
            }
            if (allowance != null) {
                Customer customer = requireNonNull(Customer.of(claim));
                isAlone |= allowance.source() == Verdict.Source.FALLBACK;
                claim = restOf(customer.under(customer.likelyTerms(), claim), allowance.isRefusedByCounter());
            }
            if (claim != null) {
                rest.add(claim);
                places.add(place);
            }
        }
        Consumer<List<Verdict>> finish = answers -> {
            @Nullable Verdict[] others = new Verdict[claims.size()];
            IntStream.range(0, answers.size()).forEach(i -> others[places.get(i)] = answers.get(i));
            finish(others);
        };
        if (rest.isEmpty() || isAlone) {
            finish.accept(rest.isEmpty() ? List.of() : store.decideAlone(rest));
        } else {
            store.acquire(rest, decisionListener, finish);
        }
    }

    private void finish(@Nullable Verdict[] others) {
        boolean isAllowed = Stream.concat(Stream.of(allowances), Stream.of(others))
                .noneMatch(verdict -> verdict != null && verdict.blocks());
        List<CompletableFuture<?>> syncs = new ArrayList<>(0);
        if (isAllowed && !journalWhatWasTakenAlone(syncs)) {
            giveBack();
            Stream.of(others)
                    .filter(other -> other != null && other.holdsSlots())
                    .forEach(other -> store.amend(other, Amendment.RELEASE_SLOTS));
            then.accept(LedgerStore.unavailable(claims));
            return;
        }
        if (!isAllowed) {
            giveBack();
        }
        List<Verdict> verdicts = new ArrayList<>(claims.size());
        for (int place = 0; place < claims.size(); place++) {
            Verdict allowance = allowances[place];
            if (allowance == null) {
                verdicts.add(requireNonNull(others[place]));
            } else {
                Verdict shown = isAllowed
                                || !allowance.charged()
                                || allowance.readings().isEmpty()
                        ? allowance
                        : allowance.refunded();
                verdicts.add(joined(
                        claims.get(place).budget().counterAt(),
                        shown,
                        others[place],
                        isAllowed && allowance.charged()));
            }
        }
        CompletableFuture.allOf(syncs.toArray(CompletableFuture<?>[]::new)).thenRun(() -> {
            try {
                then.accept(verdicts);
            } catch (RuntimeException e) {
                decisionListener.failed(e);
            }
        });
    }

    private boolean journalWhatWasTakenAlone(List<CompletableFuture<?>> syncs) {
        for (int place = 0; place < claims.size(); place++) {
            Meter meter = takenAlone[place];
            if (meter != null) {
                Claim claim = requireNonNull(allowances[place]).claim();
                Hold hold = (Hold) requireNonNull(claim.attachment());
                Meters meters = hold.customer.ledger().meters();
                boolean isKept = meters.servedAlone(meter, hold, claim.cost());
                meters.unpin(meter);
                takenAlone[place] = null;
                if (!isKept) {
                    allowances[place] = Verdict.uncounted(claim, Verdict.Status.UNAVAILABLE);
                    return false;
                }
                if (hold.firstEntry != null) {
                    syncs.add(hold.customer.ledger().journal().synced());
                }
            }
        }
        return true;
    }

    private void giveBack() {
        for (int place = 0; place < claims.size(); place++) {
            Verdict allowance = allowances[place];
            if (allowance != null && allowance.charged() && allowance.claim().attachment() instanceof Hold hold) {
                Meters meters = hold.customer.ledger().meters();
                Meter meter = takenAlone[place];
                if (meter == null) {
                    meters.amend(hold, Amendment.by(-allowance.claim().cost()));
                } else {
                    meters.putBack(meter, allowance.claim().cost());
                    meters.unpin(meter);
                }
            }
        }
    }

    /** One verdict from those on the allowance and on the claim's other limits. A part that has no readings shows no limits. */
    static Verdict joined(int counterAt, Verdict allowance, @Nullable Verdict other, boolean isCharged) {
        Claim claim = allowance.claim();
        Verdict.Source source = other != null ? other.source() : allowance.source();
        boolean showsOther = other != null && !other.readings().isEmpty();
        Budget budget = other != null && showsOther
                ? other.claim().budget()
                : claim.budget().withLimits(List.of());
        List<LimitBucket> limits = new ArrayList<>(budget.limits());
        List<Reading> readings = new ArrayList<>(other != null ? other.readings() : List.of());
        for (int i = limits.size() - 1; i >= 0; i--) {
            // What restOf put there has no id, and a remembered refusal has an older allowance.
            if ((limits.get(i).id().isEmpty() || limits.get(i) instanceof Allowance)
                    && !allowance.readings().isEmpty()) {
                limits.remove(i);
                readings.remove(i);
            }
        }
        if (!allowance.readings().isEmpty()) {
            int at = Math.min(counterAt, limits.size());
            limits.add(at, allowance.limits().get(0));
            readings.add(at, allowance.readings().get(0));
        }
        Claim whole = claim.with(budget.withLimits(limits), claim.cost());
        Verdict.Status status = other != null && other.status() == Verdict.Status.UNAVAILABLE
                ? Verdict.Status.UNAVAILABLE
                : readings.isEmpty()
                        ? allowance.status()
                        : Verdict.of(whole, readings, source, false).status();
        return new Verdict(whole, status, readings, source, isCharged);
    }
}
