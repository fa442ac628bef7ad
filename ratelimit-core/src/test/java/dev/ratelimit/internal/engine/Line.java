package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.testing.TestRules;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The wait queues and their room, before one rule in memory. The store's clock stands still, so only what is given back makes room. */
final class Line implements AutoCloseable {
    static final class Request implements DecisionListener {
        final CompletableFuture<List<Verdict>> answer = new CompletableFuture<>();
        private final CompletableFuture<CompletableFuture<Boolean>> place = new CompletableFuture<>();

        Verdict verdict() {
            return answer.getNow(null).get(0);
        }

        boolean isServed() {
            return !verdict().blocks();
        }

        void giveUp() {
            place.thenAccept(turn -> turn.complete(false));
        }

        @Override
        public void waitsFor(CompletableFuture<Boolean> turn) {
            place.complete(turn);
        }

        @Override
        public void decided(List<Verdict> verdicts) {
            answer.complete(verdicts);
        }

        @Override
        public void failed(Throwable fault) {
            answer.completeExceptionally(fault);
        }

        @Override
        public boolean waitsForStore(Verdict.Source store) {
            return true;
        }

        @Override
        public void asks(Verdict.Source store) {}

        @Override
        public void waitedInVain(Verdict.Source store) {}
    }

    final WaitingRoom room;
    volatile Verdict.Source refusalsComeFrom = Verdict.Source.MEMORY;

    private final Timers timers = new Timers();
    private final MemoryStore store = new MemoryStore(() -> 20_000 * Limit.DAY_MICROS, Verdict.Source.MEMORY);
    private final WaitQueues queues;
    private final Budget budget;

    Line(Budget budget, int places) {
        timers.start();
        this.budget = budget;
        this.room = new WaitingRoom(places, timers);
        this.queues = new WaitQueues(room);
    }

    static Budget budgetOf(String rule) {
        return TestRules.read("r: " + rule).get("r").standard();
    }

    Request ask(String caller, long cost, long maxWaitMillis) {
        Claim claim = new Claim(budget, Caller.named(caller), cost, true).waitingAtMost(1000 * maxWaitMillis);
        Request request = new Request();
        queues.await(List.of(claim), request, claims -> completedFuture(decide(claims)))
                .thenAccept(request::decided);
        return request;
    }

    private List<Verdict> decide(List<Claim> claims) {
        return store.decideAlone(claims).stream()
                .map(verdict -> verdict.blocks() ? verdict.from(refusalsComeFrom) : verdict)
                .toList();
    }

    void giveBack(Verdict granted) {
        giveBackOnAnotherNode(granted);
        queues.wake(granted.claim());
    }

    void giveBackOnAnotherNode(Verdict granted) {
        store.amend(granted, granted.holdsSlots() ? Amendment.RELEASE_SLOTS : Amendment.by(-1));
    }

    /** In the order in which a node stops. */
    @Override
    public void close() {
        room.close();
        timers.close();
    }
}
