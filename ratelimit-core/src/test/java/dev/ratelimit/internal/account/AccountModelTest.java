package dev.ratelimit.internal.account;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.EventDetector;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.internal.engine.WaitQueues;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.DecisionListener;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.TestRules;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Drives an account through every order of what can happen to a request, with no server, and holds it to its laws. */
class AccountModelTest {
    private static final int LIMIT = 10;
    // So that a cleared count can be told from a refund.
    private static final int USED_BEFORE = 2;

    private enum Event {
        /** The store decides the filter's claim. */
        VERDICT,
        BEGAN,
        /** The request is answered with a refusal. */
        REFUSED,
        CANCELLED,
        TIMED_OUT,
        ENDED,
        /** An annotated method is called, and returns as soon as it is let in. */
        CALLED
    }

    private static final List<List<Event>> ORDERS = orders(List.of(Event.values()));
    private static final Rulebook RULES = TestRules.read("""
            all: {limit: 10/day}
            successes: {limit: 10/day, count: successes}
            failures: {limit: 10/day, count: failures}
            login: {limit: 10/day, count: failures, reset-on-success: true}
            slotted: {limit: [10/day, 10 concurrent]}
            other: {limit: 10/day}
            """);

    /** In memory, but a claim can be kept from it until its verdict is due. */
    private static final class SlowStore implements Store {
        private final MemoryStore memory = new MemoryStore(MicroClock.of(new TestClock()), Verdict.Source.MEMORY);
        private boolean holdsNext;
        private Runnable held = () -> {};

        @Override
        public List<Verdict> decideAlone(List<Claim> claims) {
            return memory.decideAlone(claims);
        }

        @Override
        public void acquire(List<Claim> claims, DecisionListener asker, Consumer<List<Verdict>> then) {
            if (holdsNext) {
                holdsNext = false;
                held = () -> memory.acquire(claims, asker, then);
            } else {
                memory.acquire(claims, asker, then);
            }
        }

        @Override
        public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
            return memory.amend(granted, amendment);
        }

        @Override
        public CompletableFuture<Verdict> peek(Claim claim) {
            return memory.peek(claim);
        }

        @Override
        public Verdict.Source source() {
            return memory.source();
        }

        @Override
        public Backend backend() {
            return memory.backend();
        }
    }

    private final SlowStore store = new SlowStore();
    private final Router router = new Router(new Stores(store));
    private final WaitingRoom room = new WaitingRoom(1, new Timers());

    @AutoClose
    private final SlotRenewer slots = new SlotRenewer(router, new SharedSlots(), () -> false);

    private final Account.Opener accounts = new Account.Opener(
            new Engine(
                    router,
                    room,
                    new WaitQueues(room),
                    slots,
                    new RefusedCallers(),
                    new EventDetector(new BucketAdmin(router.stores()), MicroClock.monotonic(), event -> {}),
                    null),
            Duration.ofSeconds(1));
    private int callers;

    private static <T> List<List<T>> orders(List<T> items) {
        if (items.isEmpty()) {
            return List.of(List.of());
        }
        return items.stream()
                .flatMap(first -> orders(items.stream()
                                .filter(item -> !item.equals(first))
                                .toList())
                        .stream()
                        .map(rest ->
                                Stream.concat(Stream.of(first), rest.stream()).toList()))
                .toList();
    }

    private Claim claim(String rule, String caller, long cost) {
        return new Claim(RULES.get(rule).standard(), Caller.named(caller), cost, false);
    }

    private long used(Claim claim, int limit) {
        return LIMIT - store.peek(claim).join().readings().get(limit).remaining();
    }

    /** A request whose caller has used so much already, with its filter's claim on the way to the store. */
    private final class Request {
        private final Account account = accounts.ofRequest(true);
        private final Claim claim;
        private final Claim ofCall;
        private final Entry entry;
        private final int status;

        Request(String rule, String ruleOfCall, int usedBefore, int status) {
            String caller = "caller" + callers++;
            this.claim = claim(rule, caller, 1);
            this.ofCall = claim(ruleOfCall, caller, 1);
            this.status = status;
            store.memory.decideAlone(List.of(claim.with(claim.budget().withoutSlots(), usedBefore)));
            store.holdsNext = true;
            this.entry = account.enter(FilterStage.BEFORE_SECURITY, List.of(claim));
        }

        void on(Event event) {
            switch (event) {
                case VERDICT -> store.held.run();
                case BEGAN -> account.began();
                case REFUSED -> account.refused();
                case CANCELLED -> {
                    account.ended(Outcome.CUT_SHORT);
                    if (!entry.isDecided()) {
                        entry.abandon();
                    }
                }
                case TIMED_OUT -> account.ended(Outcome.failed(503));
                case ENDED -> account.ended(Outcome.answered(status));
                case CALLED -> {
                    Entry call = account.enter(new Entrance.Annotated() {}, List.of(ofCall));
                    call.whenDecided(() -> call.ended(Outcome.RETURNED));
                }
            }
        }
    }

    private static int endOf(List<Event> order) {
        return Stream.of(Event.CANCELLED, Event.TIMED_OUT, Event.ENDED)
                .mapToInt(order::indexOf)
                .min()
                .orElseThrow();
    }

    /** Whether it is refused once it has been let in, and before it begins or ends. */
    private static boolean isRefunded(List<Event> order) {
        int refused = order.indexOf(Event.REFUSED);
        return order.indexOf(Event.VERDICT) < refused && refused < endOf(order) && refused < order.indexOf(Event.BEGAN);
    }

    /** The laws of the manual's "What a request pays". */
    private static long lawfulUse(String rule, List<Event> order, int status) {
        int verdict = order.indexOf(Event.VERDICT);
        Event end = order.get(endOf(order));
        if (order.indexOf(Event.CANCELLED) < verdict || isRefunded(order)) {
            return USED_BEFORE;
        }
        if (endOf(order) < verdict || end == Event.CANCELLED) {
            return USED_BEFORE + 1;
        }
        boolean succeeded = end == Event.ENDED && status < 400;
        return switch (rule) {
            case "successes" -> USED_BEFORE + (succeeded ? 1 : 0);
            case "failures" -> USED_BEFORE + (succeeded ? 0 : 1);
            case "login" -> succeeded ? 0 : USED_BEFORE + 1;
            default -> USED_BEFORE + 1;
        };
    }

    @ParameterizedTest
    @CsvSource({
        "all,200",
        "all,401",
        "successes,200",
        "successes,401",
        "failures,200",
        "failures,401",
        "login,200",
        "login,401",
        "slotted,200"
    })
    void aRequestPaysByItsFirstEndAndOnlyASuccessClearsACount(String rule, int status) {
        for (List<Event> order : ORDERS) {
            Request request = new Request(rule, "other", USED_BEFORE, status);
            order.forEach(request::on);
            assertThat(used(request.claim, 0)).as("%s", order).isEqualTo(lawfulUse(rule, order, status));
            assertThat(used(request.ofCall, 0))
                    .as("the call's work stays paid in %s", order)
                    .isOne();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"all", "slotted"})
    void aRuleThatAFilterAndACallBothNameIsPaidOnce(String rule) {
        for (List<Event> order : ORDERS) {
            Request request = new Request(rule, rule, USED_BEFORE, 200);
            order.forEach(request::on);
            assertThat(used(request.claim, 0)).as("%s", order).isEqualTo(USED_BEFORE + 1);
            assertThat(request.claim.budget().hasSlots() ? used(request.claim, 1) : 0)
                    .as("slots after %s", order)
                    .isZero();
        }
    }

    /** As when a client hangs up just as a blocking handler starts, whose entry was made ahead of it. */
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aCallAfterAnAbandonedOneStillSharesTheFiltersCharge(boolean hasEnded) {
        Request request = new Request("all", "all", USED_BEFORE, 200);
        request.on(Event.VERDICT);
        Entrance handler = new Entrance.Annotated() {};
        Entry ahead = request.account.enter(handler, List.of(request.ofCall));
        if (hasEnded) {
            request.on(Event.CANCELLED);
        }
        ahead.abandon();

        request.account.enter(handler, List.of(request.ofCall)).ended(Outcome.RETURNED);
        assertThat(used(request.claim, 0)).isEqualTo(USED_BEFORE + 1);
        request.account.enter(handler, List.of(request.ofCall)).ended(Outcome.RETURNED);
        assertThat(used(request.claim, 0)).as("a real second call").isEqualTo(USED_BEFORE + 2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"all", "login", "slotted"})
    void aRequestThatTheStoreRefusesChangesNothing(String rule) {
        for (List<Event> order : ORDERS) {
            Request request = new Request(rule, "other", LIMIT, 200);
            order.forEach(request::on);
            assertThat(request.entry.isAllowed()).isFalse();
            assertThat(used(request.claim, 0)).as("%s", order).isEqualTo(LIMIT);
        }
    }

    @Test
    void aSlotIsHeldFromItsVerdictToTheEndOrTheRefusal() {
        for (List<Event> order : ORDERS) {
            Request request = new Request("slotted", "other", 0, 200);
            int freed = isRefunded(order) ? order.indexOf(Event.REFUSED) : endOf(order);
            for (int step = 0; step < order.size(); step++) {
                request.on(order.get(step));
                boolean held = order.indexOf(Event.VERDICT) <= step && step < freed;
                assertThat(used(request.claim, 1))
                        .as("step %d of %s", step, order)
                        .isEqualTo(held ? 1 : 0);
            }
        }
    }

    @Test
    void workKeepsItsSlotHoweverItsRequestEnds() {
        for (List<Event> order : orders(
                List.of(Event.BEGAN, Event.REFUSED, Event.CANCELLED, Event.TIMED_OUT, Event.ENDED, Event.CALLED))) {
            Request request = new Request("slotted", "slotted", 0, 200);
            request.on(Event.VERDICT);
            Entry work = requireNonNull(request.account.keepSlots());
            order.forEach(request::on);
            assertThat(used(request.claim, 1)).as("%s", order).isOne();
            work.freeSlots();
            assertThat(used(request.claim, 1)).as("%s", order).isZero();
        }
    }
}
