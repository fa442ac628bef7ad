package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Function;

/** A store as claims under billed rules see it: the ledger decides their allowances, and the store their other limits. */
record LedgerStore(Store store) implements Store {
    @Override
    public void acquire(List<Claim> given, DecisionListener decisionListener, Consumer<List<Verdict>> then) {
        List<Claim> claims = withExemptUnknown(given);
        long nowMicros = clockOf(claims).intervalMicros();
        List<Verdict> repeated = store.recall(claims, nowMicros);
        if (repeated != null) {
            then.accept(repeated);
        } else if (!decisionListener.waitsForStore(source())) {
            new StepwiseAdmission(store, claims, decisionListener, then).decideAlone();
        } else if (!fitOneCommand(claims)) {
            new StepwiseAdmission(store, claims, decisionListener, then).askFrom(0);
        } else {
            new Admission(store, claims, decisionListener, new Admission.Listener() {
                        @Override
                        public List<Verdict> verdictsOf(List<Claim> sent, List<Reading> readings, long askedMicros) {
                            return store.answered(sent, readings, askedMicros);
                        }

                        @Override
                        public void decided(List<Verdict> verdicts) {
                            then.accept(verdicts);
                        }

                        @Override
                        public void unanswered() {
                            new StepwiseAdmission(store, claims, decisionListener, then).decideAlone();
                        }
                    })
                    .send(nowMicros);
        }
    }

    /** An operator's exemption puts a claim in shadow, and such a caller's plan says nothing of what the customer has bought. */
    private static List<Claim> withExemptUnknown(List<Claim> claims) {
        List<Claim> all = claims;
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            Customer customer = Customer.of(claim);
            if (customer != null && !claim.isEnforced() && customer.rule().mode() != Mode.SHADOW) {
                all = new ArrayList<>(all);
                all.set(i, claim.attaching(customer.knowingNothing()));
            }
        }
        return all;
    }

    private static StoreClock clockOf(List<Claim> claims) {
        Customer customer = null;
        for (int i = 0; customer == null; i++) {
            customer = Customer.of(claims.get(i));
        }
        return customer.ledger().host().clock();
    }

    /** A customer's counter is stored under their name alone, so on a sharded store it is not where their rates are. */
    private boolean fitOneCommand(List<Claim> claims) {
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            Customer customer = Customer.of(claim);
            if (customer != null) {
                boolean isAlone = claims.size() == 1
                        && claim.budget().buckets().size() == 1
                        && customer.stated().knowsAll();
                boolean sharesCounter = i > 0
                        && claims.subList(0, i).stream()
                                .map(Customer::of)
                                .anyMatch(other -> other != null
                                        && other.tag().equals(customer.tag())
                                        && other.ledger().equals(customer.ledger()));
                if (claim.cost() > Limit.MAX_COUNT
                        || sharesCounter
                        || !(isAlone
                                || backend()
                                        .partitionOf(Caller.named(customer.tag()))
                                        .equals(backend().partitionOf(claim.caller())))) {
                    return false;
                }
            }
        }
        return true;
    }

    static List<Verdict> unavailable(List<Claim> claims) {
        return claims.stream()
                .map(claim -> Verdict.uncounted(
                        claim, claim.attachment() == null ? Verdict.Status.ALLOWED : Verdict.Status.UNAVAILABLE))
                .toList();
    }

    @Override
    public List<Verdict> decideAlone(List<Claim> claims) {
        return unavailable(claims);
    }

    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        if (amendment.isOfSlots() || !(granted.claim().attachment() instanceof Hold hold)) {
            return store.amend(granted, amendment);
        }
        boolean hasRates = amendment.units() > 0 && granted.limits().stream().anyMatch(RateBucket.class::isInstance);
        return hold.customer
                .ledger()
                .meters()
                .amend(hold, amendment)
                .thenCombine(
                        hasRates ? store.amend(granted, amendment) : completedFuture(granted),
                        (counted, rates) -> amended(granted, counted, rates));
    }

    /** It is always charged, since the journal has what the store did not take. */
    private static Verdict amended(Verdict granted, Meters.Amended counted, Verdict rates) {
        Claim claim = granted.claim();
        if (!rates.charged() || counted.waitedInVain()) {
            Claim held = claim.with(claim.budget().withLimits(List.of()), claim.cost());
            return new Verdict(held, Verdict.Status.UNAVAILABLE, List.of(), Verdict.Source.FALLBACK, true);
        }
        StoredRecord answer = counted.answer();
        int at = claim.budget().counterAt();
        if (answer == null || at < 0) {
            return rates;
        }
        BoundedCounter counter = new BoundedCounter(answer.counter());
        List<Reading> readings = new ArrayList<>(rates.readings());
        readings.set(at, Balance.in(counter).reading(true, 0, counter.used(), answer.reserved(), answer.nowMicros()));
        return new Verdict(claim, rates.status(), readings, rates.source(), true);
    }

    @Override
    public CompletableFuture<Verdict> peekStored(Claim claim) {
        Customer customer = requireNonNull(Customer.of(claim));
        return customer.ledger()
                .read(customer.name(), customer.stated().guess())
                .thenCompose(editor -> {
                    Claim own = customer.under(editor.learn(customer.stated(), customer.rule(), editor.now), claim);
                    BoundedCounter counter = Counters.of(editor);
                    long reserved = counter.reservedAt(editor.now);
                    boolean fits = claim.cost() <= Limit.MAX_COUNT && counter.hasRoomFor(claim.cost(), reserved);
                    Reading reading =
                            Balance.in(counter).reading(fits, claim.cost(), counter.used(), reserved, editor.now);
                    return withTheRest(
                            own,
                            Verdict.of(StepwiseAdmission.allowanceOf(own), List.of(reading), source(), false),
                            store::peekStored);
                });
    }

    private static CompletableFuture<Verdict> withTheRest(
            Claim claim, Verdict allowance, Function<Claim, CompletableFuture<Verdict>> peeker) {
        Claim rest = StepwiseAdmission.restOf(claim, false);
        return rest == null
                ? completedFuture(allowance)
                : peeker.apply(rest)
                        .thenApply(
                                other -> StepwiseAdmission.joined(claim.budget().counterAt(), allowance, other, false));
    }

    @Override
    public CompletableFuture<Verdict> peek(Claim claim) {
        return peekStored(claim).exceptionallyCompose(fault -> {
            Customer customer = requireNonNull(Customer.of(claim));
            FailurePolicy policy = claim.rule().onFailure();
            boolean isUnreadable = Futures.causeOf(fault) instanceof UnreadableRecordException;
            if (policy != FailurePolicy.LOCAL || isUnreadable) {
                return completedFuture(Verdict.uncounted(
                        claim,
                        policy == FailurePolicy.OPEN && !isUnreadable
                                ? Verdict.Status.ALLOWED
                                : Verdict.Status.UNAVAILABLE));
            }
            Terms terms = customer.likelyTerms();
            Meters.Part part = customer.ledger().meters().peekAlone(customer.tag(), terms, claim.cost());
            if (part.remaining() < 0) {
                return completedFuture(Verdict.uncounted(claim, Verdict.Status.UNAVAILABLE));
            }
            Claim own = customer.under(terms, claim);
            List<Reading> readings = List.of(StepwiseAdmission.readingOf(part, terms, customer.ledger()));
            return withTheRest(
                    own,
                    Verdict.of(StepwiseAdmission.allowanceOf(own), readings, Verdict.Source.FALLBACK, false),
                    store::peek);
        });
    }

    @Override
    public Backend backend() {
        return store.backend();
    }

    @Override
    public Verdict.Source source() {
        return store.source();
    }
}
