package dev.ratelimit.simulation;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.batch.Link;
import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.EventDetector;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.internal.engine.WaitQueues;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.LocalFallback;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.fairness.FairShares;
import dev.ratelimit.internal.fairness.Sharing;
import dev.ratelimit.internal.lease.LeasedRule;
import dev.ratelimit.internal.lease.Leases;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.CommandGrouping;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.NoIndex;
import dev.ratelimit.testing.StatedCall;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** One node's production classes, put together as the auto-configuration does it. */
final class Wiring {
    private static final Duration TIMEOUT = duration(Setup.TIMEOUT);
    private static final Callers CALLERS = new Callers("sim");
    private static final int CAPACITY = 1_000;

    private final ActiveRule rule;
    private final Claims claims;
    private final Account.Opener accounts;

    private Wiring(
            Setup setup,
            Store store,
            List<Extension> extensions,
            SharedSlots slots,
            BooleanSupplier degraded,
            Timers timers,
            MicroClock clock) {
        Warnings warnings = new Warnings();
        Budgets budgets = new Budgets("sim", ZoneOffset.UTC, extensions);
        Rulebook rulebook = new Rulebook(Map.of("api", ruleOf(setup)), budgets, warnings);
        AccessList orders = new AccessList(rulebook, CALLERS, (address, bits) -> address, clock, clock);
        BudgetSelector selector = new BudgetSelector(null, () -> null, clock, warnings);
        Router router = new Router(new Stores(store));
        WaitingRoom room = new WaitingRoom(setup.maxWaiting(), timers);
        EventDetector notices = new EventDetector(new BucketAdmin(router.stores()), clock, event -> {});
        SlotRenewer keeper = new SlotRenewer(router, slots, degraded);
        Engine engine = new Engine(router, room, new WaitQueues(room), keeper, new RefusedCallers(), notices, null);
        this.rule = rulebook.get("api");
        this.claims = new Claims(CALLERS, selector, extensions, orders, null, new Activity());
        this.accounts = new Account.Opener(engine, TIMEOUT);
    }

    static Wiring overNetwork(Setup setup, Supplier<Link> connector, MicroClock clock) {
        Timers timers = new Timers();
        SharedSlots slots = new SharedSlots();
        MicroClock intervals = MicroClock.monotonic();
        Remote server = new Remote(connector, timers, slots);
        server.start();
        LocalFallback backstop =
                new LocalFallback(new MemoryBackend(clock, CAPACITY), clock, intervals, setup::nodes, slots);
        RememberedRefusals refusals = new RememberedRefusals(intervals, setup.remembersRefusals());
        SharedStore store = new SharedStore(server, refusals, backstop, slots, NoIndex.create(), Verdict.Source.REDIS);
        Leases leases = new Leases(store, intervals, setup::nodes);
        List<Extension> extensions = List.of(new FairShares(), new Leases.OfStores(rule -> leases));
        return new Wiring(setup, store, extensions, slots, server::isDegraded, timers, clock);
    }

    /** As {@code acquireAsync} does. */
    CodeDecision ask(String caller, long cost) {
        CodeDecision decision = new CodeDecision(accounts.ofCall(), CodeDecision.Patience.CALLS_BACK);
        CallOptions terms = new StatedCall(caller, cost, null);
        decision.ask(claims.of(rule, new CallerContext() {}, terms));
        return decision;
    }

    private static Rule ruleOf(Setup setup) {
        Algorithm algorithm =
                setup.rate() == null ? Algorithm.TOKEN_BUCKET : setup.rate().algorithm();
        KeyPart user = new KeyPart(List.of(KeySource.USER));
        Sharing.Priority nobody = new Sharing.Priority(List.of(), Set.of(), List.of(), null);
        List<RuleExtension> extensions = new ArrayList<>();
        if (setup.isFair()) {
            extensions.add(new Sharing(user, Map.of(), nobody, nobody));
        }
        if (setup.lease() > 0) {
            extensions.add(new LeasedRule(duration(setup.lease())));
        }
        return new Rule(
                "api",
                "api",
                List.of(),
                List.of(),
                List.of(),
                setup.isFair() ? KeyPart.GLOBAL_KEY : List.of(user),
                LimitGrammar.limits(setup.limit(), algorithm),
                algorithm,
                duration(setup.maxWait()),
                null,
                Map.of(),
                1,
                Map.of(),
                Count.ALL,
                false,
                duration(setup.ban()),
                null,
                Mode.ENFORCE,
                setup.onFailure(),
                MissingKey.ADDRESS,
                null,
                List.of(),
                null,
                true,
                null,
                extensions);
    }

    private static Duration duration(long micros) {
        return Duration.of(micros, ChronoUnit.MICROS);
    }

    /** A shared store's server, with its batches, timeouts and breaker. */
    static final class Remote extends Server<Link> implements Backend {
        private final Supplier<Link> connector;

        Remote(Supplier<Link> connector, Timers timers, SharedSlots slots) {
            super(
                    "the store",
                    new ServerSettings(
                            TIMEOUT,
                            new GroupedTimeouts(TIMEOUT, timers),
                            name -> new Breaker(name, "", TIMEOUT, new StoreProblems(), change -> {}),
                            nanos -> {},
                            slots::reconnected,
                            Runnable::run,
                            new NoBursts()));
            this.connector = connector;
        }

        @Override
        protected Link connect() {
            return connector.get();
        }

        @Override
        protected String probeCaller() {
            return "probe";
        }

        @Override
        protected boolean redirect(List<Call> calls, Throwable failure) {
            return false;
        }
    }

    private static final class NoBursts implements CommandGrouping {
        @Override
        public boolean isGathering() {
            return false;
        }

        @Override
        public void join(Runnable queue, Runnable send) {
            throw new UnsupportedOperationException();
        }
    }
}
