package dev.ratelimit.testing;

import dev.ratelimit.Decision;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.EventDetector;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.Router;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.internal.engine.WaitQueues;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.failure.LocalFallback;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.CallOptions;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Clock;
import java.util.stream.IntStream;

/** The rules and the engine over one backend, with no application around them. It remembers no refusals, so every call reaches the store. */
public final class DirectLimiter implements AutoCloseable {
    private final Timers timers = new Timers();
    private final Rulebook rulebook;
    private final Claims claims;
    private final SlotRenewer slots;
    private final Account.Opener accounts;

    /** The backend stays open when this is closed, so that several limiters can share it. */
    public DirectLimiter(
            Rulebook rulebook, Backend backend, Verdict.Source source, MicroClock clock, LimitResolver resolver) {
        this.rulebook = rulebook;
        Callers callers = new Callers("test");
        this.claims = new Claims(
                callers,
                new BudgetSelector(null, () -> resolver, clock, rulebook.warnings()),
                TestRules.EXTENSIONS,
                new AccessList(rulebook, callers, (address, bits) -> address, clock, clock),
                null,
                new Activity());
        SharedSlots shared = new SharedSlots();
        Router router = new Router(new Stores(storeOver(backend, source, clock, shared)));
        WaitingRoom room = new WaitingRoom(1_000, timers);
        EventDetector events = new EventDetector(new BucketAdmin(router.stores()), clock, event -> {});
        this.slots = new SlotRenewer(router, shared, () -> false);
        this.accounts = new Account.Opener(
                new Engine(router, room, new WaitQueues(room), slots, new RefusedCallers(), events, null),
                DirectStore.TIMEOUT);
    }

    /** For a backend that runs on its server's clock. */
    public DirectLimiter(Rulebook rulebook, Backend backend, Verdict.Source source) {
        this(rulebook, backend, source, MicroClock.of(Clock.systemUTC()), request -> null);
    }

    private static Store storeOver(Backend backend, Verdict.Source source, MicroClock clock, SharedSlots slots) {
        if (backend instanceof MemoryBackend memory) {
            return new MemoryStore(memory, source);
        }
        MemoryBackend local = new MemoryBackend(clock, MemoryBackend.DEFAULT_CAPACITY);
        return new SharedStore(
                backend,
                new RememberedRefusals(clock, false),
                new LocalFallback(local, clock, clock, () -> 1, slots),
                slots,
                NoIndex.create(),
                source);
    }

    /** Decides as {@code RateLimiter.tryAcquire} does. */
    public Decision tryAcquire(String rule, String key, long cost) {
        CallOptions options = new StatedCall(key, cost, null);
        CodeDecision decision = new CodeDecision(accounts.ofCall(), CodeDecision.Patience.BLOCKS);
        decision.ask(claims.of(rulebook.get(rule), new CallerContext() {}, options));
        decision.await();
        return decision;
    }

    /** How many of so many calls are allowed. */
    public long served(int times, String rule, String key) {
        return IntStream.range(0, times)
                .filter(i -> tryAcquire(rule, key, 1).isAllowed())
                .count();
    }

    /** How many decisions were made by {@code on-failure}, because the store gave no answer. */
    public long fallbacks() {
        return rulebook.all().stream()
                .mapToLong(rule -> rule.standard().counts().of(Verdict.Source.FALLBACK))
                .sum();
    }

    public void renewSlots() {
        slots.renew();
    }

    @Override
    public void close() {
        slots.close();
        timers.close();
    }
}
