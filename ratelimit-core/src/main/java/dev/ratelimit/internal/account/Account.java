package dev.ratelimit.internal.account;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The one owner of what a request owes. Entrances report what happens, from any thread, and the account decides what
 * is asked of the store and what is given back.
 *
 * <p>A filter, a handler and a service all name {@code 10/day}, and the handler calls the service twice. The filter's
 * entry pays 1, which is only reserved. The handler's shares that charge, and as its body begins the charge stays. The
 * first call of the service shares it too, and the second pays 1 more. Had another rule refused the handler, no work
 * would have begun, and the filter's 1 would have been refunded.
 */
public final class Account {
    /** Where rules with a {@code match} are applied. The third is for those that only the dispatch reveals. */
    public enum Stage {
        BEFORE_SECURITY,
        AFTER_SECURITY,
        AT_HANDLER,
        ON_GATEWAY_ROUTE
    }

    /** Further calls that would end with their request end when they return. */
    private static final int MAX_OPEN_ENTRIES = 10_000;

    private final Engine engine;
    private final Predicate<String> isBusy;
    private final long respiteNanos;
    private final boolean isRequest;
    // Only an entrance's first call opens tabs, so the application's annotations bound both.
    private final List<Tab> tabs;
    private final List<Object> called;
    private final List<Entry> open;
    private @Nullable List<Runnable> lastSteps;
    private @Nullable ShownQuotas shown;
    private final boolean isWatched;
    private boolean awaitsEnd;
    private boolean began;
    private boolean sawRefusal;
    private boolean handlerRefused;
    private boolean provesNothing;
    private volatile long respiteEndsNanos;

    Account(Engine engine, Predicate<String> isBusy, long respiteNanos, boolean isRequest, boolean awaitsEnd) {
        this.engine = engine;
        this.isBusy = isBusy;
        this.respiteNanos = respiteNanos;
        this.isRequest = isRequest;
        this.isWatched = awaitsEnd;
        this.awaitsEnd = awaitsEnd;
        this.tabs = isRequest ? new ArrayList<>(2) : List.of();
        this.called = isRequest ? new ArrayList<>(2) : List.of();
        this.open = awaitsEnd ? new ArrayList<>(2) : List.of();
    }

    /**
     * A call has come to a filter or an annotated method.
     *
     * @param claims by the position of the annotation, with null where a rule asks nothing
     */
    public Entry enter(Object entrance, List<? extends @Nullable Claim> claims) {
        Entry entry = new Entry(this, entrance);
        decide(entry, Bill.of(claims));
        return entry;
    }

    /** Code asks for units. It pays whatever the request has paid, and the request's headers don't show it. */
    public Entry enterAlone(@Nullable Claim claim, boolean mayAskRedis) {
        Entry entry = new Entry(this, this);
        ask(entry, claim == null ? List.of() : List.of(claim), mayAskRedis, verdicts -> {});
        return entry;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The entry carries the outcome.
    private void decide(Entry entry, List<Bill> bills) {
        List<@Nullable Claim> owed = new ArrayList<>(bills.size());
        CompletableFuture<?> earlier;
        boolean firstCall;
        synchronized (this) {
            firstCall = isRequest && (entry.isFilter() || !called.contains(entry.entrance()));
            earlier = firstCall ? undecided(bills) : null;
            if (earlier == null) {
                if (firstCall) {
                    called.add(entry.entrance());
                }
                for (Bill bill : bills) {
                    owed.add(bill.plan(entry, tabFor(bill.claim(), firstCall), firstCall));
                }
            }
        }
        if (earlier != null) {
            // Or both would find the rule unpaid.
            entry.pending();
            earlier.whenComplete((other, failure) -> decide(entry, bills));
            return;
        }
        List<Claim> claims = new ArrayList<>(owed);
        claims.removeIf(Objects::isNull);
        ask(
                entry,
                claims,
                true,
                verdicts -> amend(outbox -> {
                    if (entry.isAllowed()) {
                        pay(entry, bills, owed, verdicts.iterator(), outbox);
                    } else {
                        sawRefusal = true;
                        bills.forEach(bill -> bill.withdraw(entry, outbox));
                        if (firstCall) {
                            forgetCall(entry);
                        }
                    }
                }));
    }

    private @Nullable CompletableFuture<?> undecided(List<Bill> bills) {
        for (Bill bill : bills) {
            Tab tab = tabFor(bill.claim(), false);
            if (tab != null && tab.deciding != null && !tab.deciding.isDone()) {
                return tab.deciding;
            }
        }
        return null;
    }

    private @Nullable Tab tabFor(Claim claim, boolean opening) {
        for (Tab tab : tabs) {
            if (tab.claim.sharesBucketsWith(claim)) {
                return tab;
            }
        }
        if (!opening) {
            return null;
        }
        Tab tab = new Tab(claim);
        tabs.add(tab);
        return tab;
    }

    /** A refused call did no work, so the next one is still the first. */
    private void forgetCall(Entry entry) {
        called.remove(entry.entrance());
        tabs.removeIf(tab -> tab.charge == null && tab.slot == null && tab.deciding == entry.pending());
    }

    private void pay(
            Entry entry, List<Bill> bills, List<@Nullable Claim> owed, Iterator<Verdict> verdicts, Outbox outbox) {
        for (int i = 0; i < bills.size(); i++) {
            Verdict verdict = owed.get(i) == null ? null : verdicts.next();
            if (verdict != null && isRequest) {
                shown().add(verdict);
            }
            bills.get(i).pay(entry, verdict, shown(), outbox);
        }
        if (entry.isFilter() && !endsWithRequest(entry)) {
            // Neither is a success: a watched request has ended before its verdict, and nobody sees another end.
            entry.end(isWatched ? Outcome.NEVER_BEGAN : Outcome.CUT_SHORT, outbox);
        }
    }

    private ShownQuotas shown() {
        if (shown == null) {
            shown = new ShownQuotas();
        }
        return shown;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The entry carries the outcome.
    private void ask(Entry entry, List<Claim> claims, boolean mayAskRedis, Consumer<List<Verdict>> book) {
        CompletableFuture<List<Verdict>> answer = claims.isEmpty()
                ? completedFuture(List.of())
                : engine.decide(claims, mayAskRedis && !isInRespite(), entry);
        if (answer.isDone()) {
            conclude(entry, answer.join(), book);
            return;
        }
        CompletableFuture<Entry> decided = entry.pending();
        answer.whenComplete((verdicts, failure) -> {
            try {
                conclude(entry, verdicts, book);
            } catch (RuntimeException e) {
                // Or the entrance would wait for ever.
                decided.completeExceptionally(failure == null ? e : failure);
            }
        });
    }

    private static void conclude(Entry entry, List<Verdict> verdicts, Consumer<List<Verdict>> book) {
        entry.record(verdicts);
        book.accept(verdicts);
        entry.announce();
    }

    /** A request that has waited for Redis in vain leaves it alone for a while, so that it waits out one timeout. */
    void beginRespite() {
        respiteEndsNanos = (System.nanoTime() + respiteNanos) | 1;
    }

    private boolean isInRespite() {
        long ends = respiteEndsNanos;
        return ends != 0 && ends - System.nanoTime() > 0;
    }

    /** Makes a change under the lock, and sends what follows from it. */
    CompletableFuture<?> amend(Consumer<Outbox> change) {
        Outbox outbox = new Outbox();
        synchronized (this) {
            change.accept(outbox);
        }
        CompletableFuture<Boolean> sent = outbox.send(engine);
        return sent.isDone()
                ? sent
                : sent.thenAccept(taken -> {
                    if (!taken) {
                        beginRespite();
                    }
                });
    }

    /** Lets a blocking entrance see its amendments land, so that the client's next request finds them on any node. */
    public void await(CompletableFuture<?> amendments) {
        landing(amendments).join();
    }

    boolean isRequest() {
        return isRequest;
    }

    boolean isBusy(Claim claim) {
        return isBusy.test(claim.caller());
    }

    /** What is worth waiting for: nothing, if the request has waited for Redis in vain already. */
    public CompletableFuture<?> landing(CompletableFuture<?> amendments) {
        return isInRespite() ? completedFuture(true) : amendments;
    }

    /** Has the request's end be this entry's too. Returns false if no end will be reported. */
    public synchronized boolean endsWithRequest(Entry entry) {
        return awaitsEnd && open.size() < MAX_OPEN_ENTRIES && open.add(entry);
    }

    /** As {@link #endsWithRequest(Entry)}, with a step to take just before. */
    public synchronized boolean endsWithRequest(Entry entry, Runnable lastStep) {
        if (!endsWithRequest(entry)) {
            return false;
        }
        lastSteps = lastSteps == null ? new ArrayList<>(1) : lastSteps;
        return lastSteps.add(lastStep);
    }

    /** The handler's body begins, so what the filters reserved stays paid. */
    public synchronized void began() {
        began = true;
    }

    /** The request's success proves no login, as when it is a preflight, so it clears no count. */
    public synchronized void provesNothing() {
        provesNothing = true;
    }

    /** The request's connection lives on, so its slots do too. Gives what holds them, or null if it has none. */
    public synchronized @Nullable Entry upgraded() {
        Entry connection = new Entry(this, new Object());
        open.stream()
                .flatMap(entry -> entry.slots().stream())
                .filter(slot -> slot.share(connection.entrance()))
                .forEach(connection::hold);
        return connection.slots().isEmpty() ? null : connection;
    }

    /** The handler's own annotation refused it. */
    public synchronized void handlerRefused() {
        handlerRefused = true;
    }

    /** The request is answered with a refusal. It costs nothing, unless its handler had begun. */
    public CompletableFuture<?> refused() {
        return amend(this::refundReserved);
    }

    private void refundReserved(Outbox outbox) {
        for (Entry entry : open) {
            if (!began && entry.isFilter()) {
                List<Charge> charges = entry.holds().stream()
                        .map(Entry.Hold::charge)
                        .filter(charge -> !charge.isGone())
                        .toList();
                entry.end(Outcome.NEVER_BEGAN, outbox);
                charges.stream()
                        .filter(Charge::isGone)
                        .map(charge -> charge.verdict().claim())
                        .forEach(claim -> shown().giveBack(claim, claim.cost(), true));
            }
        }
    }

    /** The request is over. Later calls do nothing. */
    public CompletableFuture<?> ended(Outcome outcome) {
        List<Runnable> steps;
        synchronized (this) {
            steps = lastSteps;
            lastSteps = null;
        }
        if (steps != null) {
            steps.forEach(Runnable::run);
        }
        return amend(outbox -> {
            if (awaitsEnd) {
                // The application may have caught a refusal, and answered it itself.
                if (handlerRefused || (sawRefusal && outcome.looksRefused())) {
                    refundReserved(outbox);
                }
                awaitsEnd = false;
                open.forEach(entry -> entry.end(provesNothing ? outcome.provingNothing() : outcome, outbox));
                open.clear();
            }
        });
    }

    /** The quotas for the response's headers, with those of the refusal that it answers with, if any. */
    public synchronized List<Quota> quotas(List<Quota> ofRefusal) {
        return shown().with(ofRefusal);
    }
}
