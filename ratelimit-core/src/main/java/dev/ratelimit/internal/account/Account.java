package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.Quota;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.LimitQuota;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Holds all that one request owes. Entrances report what happens, from any thread, and the account alone decides what
 * is asked of the store and what is given back.
 *
 * <p>Say that a filter, a handler and a service all name {@code 10/day}, and the handler calls the service twice. The
 * filter's entry pays 1, which is only reserved. The handler's entry shares that charge, and once its body begins the
 * charge stays. The first call of the service shares it too, and the second pays 1 more. Had another rule refused the
 * handler, no work would have begun, and the filter's 1 would have been refunded.
 *
 * <p>Most requests pass one entrance and are never refunded. So the account puts its bookkeeping off: it sends the
 * claims of a first, plain {@link Entry} as they are, and records them in an {@link AccountState} only when something
 * more happens.
 *
 * <p>The account's lock guards its state, entries, charges and slots. The engine must never be called under that lock,
 * because an answer can complete another request's decision and so take that request's lock. A change is therefore made
 * through {@link #amend}, which collects its commands in an {@link Outbox} and sends them afterwards. Reports may come
 * in any order and more than once, and {@code AccountModelTest} holds the result to the manual in each order.
 */
@SuppressWarnings("FutureReturnValueIgnored") // An entry carries its own outcome.
public final class Account {

    /**
     * Opens accounts.
     *
     * @param settledRules those that an annotation settles. They are filled in once all beans are there.
     * @param traces gives the current thread's trace, if it has one
     */
    public record Opener(Engine engine, Duration timeout, Set<String> settledRules, Supplier<@Nullable Trace> traces) {
        public Opener(Engine engine, Duration timeout) {
            this(engine, timeout, () -> null);
        }

        public Opener(Engine engine, Duration timeout, Supplier<@Nullable Trace> traces) {
            this(engine, timeout, ConcurrentHashMap.newKeySet(), traces);
        }

        /** {@code isWatched} says that the entrance sees the request end, and will then call {@link Account#ended}. */
        public Account ofRequest(boolean isWatched) {
            return new Account(this, isWatched ? RequestPhase.ARRIVED : RequestPhase.UNWATCHED);
        }

        public Account ofCall() {
            return new Account(this, RequestPhase.NO_REQUEST);
        }
    }

    // After two timeouts and this margin, a probe has either opened the breaker or found the store healthy.
    private static final Duration PROBE_MARGIN = Duration.ofMillis(500);

    private final Opener opener;
    private final boolean isRequest;

    @GuardedBy("this")
    private RequestPhase phase;

    @GuardedBy("this")
    private @Nullable Entry first;

    @GuardedBy("this")
    private @Nullable AccountState state;

    @GuardedBy("this")
    private @Nullable Outcome finalOutcome;

    @GuardedBy("this")
    private boolean isProxied;

    // Set before the account is shared.
    private boolean isHttp;
    // Set before a decision is asked for. If two threads race, either one's trace will do.
    private @Nullable Trace trace;
    private volatile long skipsStoreUntilNanos;
    private volatile @Nullable Set<Verdict.Source> silentStores;

    private Account(Opener opener, RequestPhase phase) {
        this.opener = opener;
        this.phase = phase;
        this.isRequest = phase != RequestPhase.NO_REQUEST;
    }

    Engine engine() {
        return opener.engine();
    }

    synchronized RequestPhase phase() {
        return phase;
    }

    boolean isRequest() {
        return isRequest;
    }

    public void markHttp() {
        isHttp = true;
    }

    /** Gives the request's own trace, which takes the place of any thread's. */
    public void traceIn(@Nullable Trace own) {
        trace = own;
    }

    public boolean isTraced() {
        return trace != null;
    }

    /** Runs on the entrance's thread, since the verdicts may come on another. */
    void findTrace() {
        if (trace == null) {
            trace = opener.traces().get();
        }
    }

    void trace(List<Verdict> verdicts) {
        Trace known = trace;
        if (known != null) {
            known.note(verdicts);
        }
    }

    /** Whether its request came through the web server. */
    public boolean isHttp() {
        return isHttp;
    }

    public synchronized boolean hasEnded() {
        return phase == RequestPhase.ENDED || wasCutShort();
    }

    /** Whether its handler has begun, and it has not ended yet. */
    public synchronized boolean hasBegun() {
        return phase == RequestPhase.BEGAN;
    }

    public synchronized boolean wasCutShort() {
        return phase == RequestPhase.CUT_SHORT;
    }

    /**
     * A call has come to a filter or an annotated method.
     *
     * @param given by the position of the annotation, with null where a rule asks nothing
     */
    @SuppressWarnings({"unchecked", "NullAway"}) // Such an entry has no null among its claims.
    public Entry enter(Entrance entrance, List<? extends @Nullable Claim> given) {
        List<? extends @Nullable Claim> claims =
                isHttp && entrance instanceof FilterStage ? reservingWhatWillBeSettled(given) : given;
        findTrace();
        Entry entry = new Entry(this, entrance, claims);
        if (keepsUnrecorded(entry)) {
            opener.engine().decide((List<Claim>) claims, entry);
        } else {
            amend(outbox -> state().plan(entry, outbox));
        }
        return entry;
    }

    /**
     * Turns a filter's billed claim into an estimate if an annotation will settle its rule. If the node dies before the
     * settlement, the estimate lapses and nothing is billed.
     */
    private List<? extends @Nullable Claim> reservingWhatWillBeSettled(List<? extends @Nullable Claim> claims) {
        Set<String> settled = opener.settledRules();
        List<@Nullable Claim> changed = null;
        for (int i = 0; i < claims.size(); i++) {
            Claim claim = claims.get(i);
            if (claim != null
                    && claim.attachment() != null
                    && settled.contains(claim.rule().name())) {
                changed = changed != null ? changed : new ArrayList<>(claims);
                changed.set(i, claim.asEstimate());
            }
        }
        return changed != null ? changed : claims;
    }

    /**
     * Most requests pass one entrance and owe nothing afterwards. Such a first entry is only kept, and is turned into
     * charges if a second one comes.
     */
    private synchronized boolean keepsUnrecorded(Entry entry) {
        // A filter names each rule once, but a method may name one twice.
        boolean keeps =
                first == null && state == null && (entry.entrance instanceof FilterStage || entry.claims.size() == 1);
        for (Claim claim : entry.claims) {
            keeps &= claim != null && claim.budget().isPlain() && !claim.stated() && !claim.isEstimate();
        }
        first = keeps ? entry : first;
        return keeps;
    }

    void decided(Entry entry, List<Verdict> verdicts) {
        synchronized (this) {
            entry.show(verdicts);
            if (state == null && entry.isAllowed()) {
                entry.state = Entry.State.ADMITTED;
                return;
            }
        }
        amend(outbox -> state().applyVerdicts(entry, outbox));
    }

    /** Creates the state at its first use. The caller must hold the lock for as long as it uses the result. */
    synchronized AccountState state() {
        if (state == null) {
            state = new AccountState(this);
            if (first != null) {
                state.recordFirst(first);
            }
        }
        return state;
    }

    /** Makes a change under the lock, and sends what follows from it. */
    CompletableFuture<?> amend(Consumer<Outbox> change) {
        Outbox outbox = new Outbox();
        synchronized (this) {
            change.accept(outbox);
        }
        return send(outbox);
    }

    CompletableFuture<?> send(Outbox outbox) {
        CompletableFuture<List<Verdict>> sent = outbox.send(engine());
        return sent.isDone()
                ? sent
                : sent.thenAccept(lost -> lost.forEach(amendment -> waitedInVain(
                        engine().router().stores().of(amendment.rule()).source())));
    }

    /** The request leaves the store alone for a while, so that it waits out one timeout and not one for each call. */
    synchronized void waitedInVain(Verdict.Source store) {
        Set<Verdict.Source> silent = EnumSet.of(store);
        silent.addAll(waitsForStore() ? Set.of() : requireNonNull(silentStores));
        silentStores = silent;
        skipsStoreUntilNanos = (System.nanoTime() + 2 * opener.timeout().toNanos() + PROBE_MARGIN.toNanos()) | 1;
    }

    public boolean mayWait() {
        return engine().waitingRoom().isOpen();
    }

    /** Whether every store has answered it in time lately. */
    public boolean waitsForStore() {
        return skipsStoreUntilNanos == 0 || skipsStoreUntilNanos - System.nanoTime() <= 0;
    }

    boolean waitsForStore(Verdict.Source store) {
        return waitsForStore() || !requireNonNull(silentStores).contains(store);
    }

    /** Lets a blocking entrance see its amendments stored, so that the client's next request finds them on any node. */
    public void await(CompletableFuture<?> amendments) {
        if (!amendments.isDone() && waitsForStore()) {
            amendments.join();
        }
    }

    /** Makes the entry end when the request ends. Returns false if the request's end will not be reported. */
    public synchronized boolean endsWithRequest(Entry entry) {
        return state().endsWithRequest(entry);
    }

    /**
     * Runs the step just before the request ends, or at once if it has ended. If the end will not be reported, the step
     * runs now and is told of a normal return.
     */
    public void atEnd(Consumer<Outcome> step) {
        Outcome known;
        synchronized (this) {
            known = finalOutcome;
            if (known == null && state().addLastStep(step)) {
                return;
            }
        }
        step.accept(known != null ? known : Outcome.RETURNED);
    }

    /** Whether a slot ends with the request. */
    public synchronized boolean holdsSlots() {
        return state != null && state.openSlots().findAny().isPresent();
    }

    /** The request has come to its handler. An adaptive limit compares it with others that came to the same. */
    public synchronized void reached(Supplier<Object> route) {
        if (state != null) {
            state.heldSlots().forEach(slot -> slot.name(route.get()));
        }
    }

    /** The client has left before any of the answer was sent, as it does when a queue outlasts its patience. */
    public synchronized void unanswered() {
        if (state != null) {
            state.heldSlots().forEach(Verdict::fail);
        }
    }

    /** The request waits for a turn, which is no work under an adaptive limit. */
    synchronized void pause(CompletableFuture<?> until) {
        if (state != null) {
            state.heldSlots().forEach(slot -> slot.pause(until));
        }
    }

    /**
     * Keeps the request's slots for work that may outlast the request. They are held until the returned entry frees
     * them. Null if the request has no slots.
     */
    public synchronized @Nullable Entry keepSlots() {
        if (!holdsSlots()) {
            return null;
        }
        Entry work = new Entry(this, new Entrance.Work(), List.of());
        work.state = Entry.State.ADMITTED;
        state().openSlots().filter(slot -> slot.share(work.entrance)).forEach(work::hold);
        return work;
    }

    synchronized void advance(RequestPhase next) {
        phase = phase.towards(next);
    }

    /** Whether a rule has taken the request for an attempt that it charges only if its credentials are rejected. */
    public synchronized boolean countsRejections() {
        return state != null && state.countsRejections();
    }

    /** Its credentials were accepted, so no rule that counts rejections charges it, however it ends. */
    public void credentialsAccepted() {
        amend(outbox -> state().credentialsAccepted(outbox));
    }

    /** The handler's body begins. */
    public synchronized void began() {
        phase = phase.towards(RequestPhase.BEGAN);
    }

    /** The request has come to a gateway's route, whose work no entrance sees begin. */
    public synchronized void proxied() {
        isProxied = true;
    }

    @GuardedBy("this")
    private boolean hasReachedNoHandler() {
        return isHttp && !isProxied && phase.isOpen() && phase != RequestPhase.BEGAN;
    }

    /**
     * Whether an HTTP request with this outcome was served by nothing. A filter may serve a request without a handler,
     * but it then answers with no error or redirect.
     */
    synchronized boolean wasNotServed(Outcome outcome) {
        return hasReachedNoHandler() && (outcome.isFailure() || outcome.isCutShort() || outcome.isRedirect());
    }

    /** The handler's own annotation refused it. */
    public void handlerRefused() {
        advance(RequestPhase.HANDLER_REFUSED);
    }

    /** The request is answered with a refusal. It costs nothing, unless its handler had begun. */
    public CompletableFuture<?> refused() {
        return amend(outbox -> state().refundReserved(outbox));
    }

    /** The request is over. Later calls do nothing. */
    public CompletableFuture<?> ended(Outcome outcome) {
        RequestPhase last = outcome.isCutShort() ? RequestPhase.CUT_SHORT : RequestPhase.ENDED;
        List<Consumer<Outcome>> lastSteps;
        synchronized (this) {
            finalOutcome = finalOutcome != null ? finalOutcome : outcome;
            // Plain charges stand however the request ends, unless nothing served it.
            if (state == null && (first == null || !wasNotServed(outcome) || !first.hasCounter())) {
                phase = phase.towards(last);
                return Outbox.NOTHING_LOST;
            }
            lastSteps = state().takeLastSteps();
        }
        lastSteps.forEach(step -> step.accept(outcome));
        return amend(outbox -> {
            state().close(outcome, outbox);
            advance(last);
        });
    }

    /** The quotas for the response's headers, with those of the refusal that it answers with, if any. */
    public synchronized List<Quota> quotas(List<Quota> ofRefusal) {
        if (state == null && ofRefusal.isEmpty()) {
            return first == null ? List.of() : LimitQuota.of(first.verdicts());
        }
        return state().shown().with(ofRefusal);
    }
}
