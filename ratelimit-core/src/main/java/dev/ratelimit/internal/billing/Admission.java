package dev.ratelimit.internal.billing;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Commands;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * Decides claims that fit one command, with an increment in place of each allowance. That is one round trip, unless a counter has
 * run out or is for other terms. Then the ledger refreshes it, and the command is sent again.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Each callback takes both outcomes.
final class Admission {
    private static final int MAX_TRIES = 12;

    /** Exactly one of its methods is called. */
    interface Listener {
        /** Turns the readings into verdicts. */
        List<Verdict> verdictsOf(List<Claim> claims, List<Reading> readings, long askedMicros);

        void decided(List<Verdict> verdicts);

        void unanswered();
    }

    /** One billed claim. */
    private static final class Billed {
        final int place;
        final Customer customer;
        final Meter meter;
        Terms terms;
        int refreshes;
        int step;
        Meter.@Nullable Run run;

        Billed(int place, Customer customer) {
            this.place = place;
            this.customer = customer;
            this.meter = customer.ledger().meters().pin(customer.tag());
            this.terms = customer.likelyTerms();
        }

        Meters meters() {
            return customer.ledger().meters();
        }

        /** If its terms were put in force twice and replaced each time, other calls disagree with it, and the latest stand. */
        long fingerprint() {
            return refreshes < 2 ? terms.fingerprint() : Increment.ANY;
        }
    }

    private final Store store;
    private final List<Claim> claims;
    private final DecisionListener decisionListener;
    private final Listener listener;
    private final List<Billed> billed = new ArrayList<>(1);
    private int tries;
    private boolean asksForRates = true;

    Admission(Store store, List<Claim> claims, DecisionListener decisionListener, Listener listener) {
        this.store = store;
        this.claims = claims;
        this.decisionListener = decisionListener;
        this.listener = listener;
        for (int i = 0; i < claims.size(); i++) {
            Customer customer = Customer.of(claims.get(i));
            if (customer != null) {
                billed.add(new Billed(i, customer));
            }
        }
    }

    /** For claims on an allowance alone. They stay so, whatever rates go with their customers' last known terms. */
    Admission withoutRates() {
        asksForRates = false;
        return this;
    }

    void send() {
        send(billed.get(0).customer.ledger().host().clock().intervalMicros());
    }

    /** Takes the time on the interval clock. */
    void send(long askedMicros) {
        List<Claim> sent = new ArrayList<>(claims);
        for (Billed each : billed) {
            Claim claim = each.customer.under(each.terms, claims.get(each.place));
            sent.set(each.place, asksForRates ? claim : StepwiseAdmission.allowanceOf(claim));
        }
        Command command = Commands.acquiring(sent);
        List<Command.Step> steps = command.steps();
        for (int i = 0, next = 0; i < steps.size(); i++) {
            Command.Step step = steps.get(i);
            if (step.bucket() instanceof Allowance allowance) {
                Billed each = billed.get(next++);
                Meter.Run run = each.meters().begin(each.meter, each.customer);
                long reserved = each.customer.isEstimate() ? step.amount() : 0;
                Increment increment = new Increment(
                        allowance.id(),
                        each.fingerprint(),
                        Increment.ANY,
                        run.writer,
                        run.number,
                        step.amount() - reserved,
                        reserved);
                each.run = run;
                each.step = i;
                steps.set(
                        i,
                        new Command.Step(
                                Caller.named(each.customer.tag()),
                                increment,
                                step.claim(),
                                step.shadow(),
                                step.amount(),
                                0));
            }
        }
        decisionListener.asks(store.source());
        store.backend().submit(new Call(command) {
            @Override
            protected void ended(@Nullable List<Reading> readings) {
                try {
                    if (readings == null) {
                        failed(sent, command, wasTaken());
                    } else if (readings.isEmpty()) {
                        refresh();
                    } else {
                        answered(sent, new ArrayList<>(readings), askedMicros);
                    }
                } catch (RuntimeException e) {
                    decisionListener.failed(e);
                }
            }
        });
    }

    private void failed(List<Claim> sent, Command command, boolean mayHaveRun) {
        for (Billed each : billed) {
            if (mayHaveRun) {
                each.meters().lost(each.meter, requireNonNull(each.run));
            } else {
                each.meters().notAdded(each.meter, requireNonNull(each.run));
            }
        }
        if (mayHaveRun) {
            store.unanswered(sent, command, decisionListener);
        }
        unpin();
        listener.unanswered();
    }

    private void refresh() {
        billed.forEach(each -> each.meters().notAdded(each.meter, requireNonNull(each.run)));
        if (++tries == MAX_TRIES) {
            unpin();
            listener.unanswered();
            return;
        }
        CompletableFuture<?>[] refreshes = billed.stream()
                .map(each -> each.customer
                        .ledger()
                        .refresh(each.meter, each.customer, each.terms)
                        .thenAccept(refreshed -> {
                            each.terms = each.customer.stated().over(refreshed.terms(), each.customer.rule());
                            each.refreshes +=
                                    refreshed.isRunning() && refreshed.terms().equals(each.terms) ? 1 : 0;
                        }))
                .toArray(CompletableFuture<?>[]::new);
        CompletableFuture.allOf(refreshes).whenComplete((done, fault) -> {
            try {
                if (fault == null) {
                    send();
                } else {
                    notRefreshed(Futures.causeOf(fault));
                }
            } catch (RuntimeException e) {
                decisionListener.failed(e);
            }
        });
    }

    private void notRefreshed(Throwable cause) {
        unpin();
        boolean isEnforced =
                billed.stream().anyMatch(each -> claims.get(each.place).isEnforced());
        if (cause instanceof UnreadableRecordException && isEnforced) {
            listener.decided(LedgerStore.unavailable(claims));
        } else {
            if (!(cause instanceof UnreadableRecordException)) {
                decisionListener.waitedInVain(store.source());
            }
            listener.unanswered();
        }
    }

    private void answered(List<Claim> sent, List<Reading> readings, long askedMicros) {
        boolean isAllowed = true;
        for (int i = 0, claim = 0; claim < sent.size(); claim++) {
            Claim own = sent.get(claim);
            for (int end = i + Commands.stepsOf(own); i < end; i++) {
                isAllowed &= !own.isEnforced() || readings.get(i).fit() == Reading.Fit.NOW;
            }
        }
        for (Billed each : billed) {
            Claim claim = sent.get(each.place);
            StoredRecord answer = StoredRecord.in(readings.get(each.step));
            BoundedCounter counter = new BoundedCounter(answer.counter());
            Meter.Run run = requireNonNull(each.run);
            synchronized (each.meter) {
                if (isAllowed) {
                    Hold hold = new Hold(each.customer, each.terms, counter.generation(), answer.nowMicros(), true);
                    each.meters().admitted(each.meter, run, hold, claim.cost());
                    sent.set(each.place, claim.attaching(hold));
                } else {
                    each.meters().notAdded(each.meter, run);
                }
                each.meters()
                        .saw(
                                each.meter,
                                each.refreshes < 2 ? each.terms : null,
                                counter,
                                answer.reserved(),
                                answer.nowMicros());
            }
            boolean fits = readings.get(each.step).fit() == Reading.Fit.NOW;
            readings.set(
                    each.step,
                    Balance.in(counter)
                            .reading(fits, claim.cost(), counter.used(), answer.reserved(), answer.nowMicros()));
        }
        unpin();
        listener.decided(listener.verdictsOf(sent, readings, askedMicros));
    }

    private void unpin() {
        for (Billed each : billed) {
            each.meters().unpin(each.meter);
        }
    }
}
