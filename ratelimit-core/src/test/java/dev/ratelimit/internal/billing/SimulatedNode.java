package dev.ratelimit.internal.billing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.caller.Caller;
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
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Count;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Stores;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.NoIndex;
import dev.ratelimit.testing.StatedCall;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One process: the production engine and ledger, on the world's clock, with a network and a disk that can fail. */
final class SimulatedNode implements Backend {
    static final long TIMEOUT = 100 * World.MILLI;
    static final long LONGEST_DELAY = 3 * World.SECOND;

    private static final Callers CALLERS = new Callers("sim");
    private static final CallerContext OUTSIDE = new CallerContext() {
        @Override
        public @Nullable String valueOf(KeySource source) {
            return null;
        }
    };

    enum Link {
        HEALTHY,
        /** The breaker is open, so nothing is sent. */
        DOWN,
        LOSES_REPLIES,
        LOSES_REQUESTS,
        /** Commands run long after they have timed out. */
        FROZEN,
        /** Each command meets any of the others. */
        ERRATIC
    }

    /** What outlasts a process. */
    static final class Machine {
        final MemoryFolder disk = new MemoryFolder();
        long clockErrorMicros;
        Link link = Link.HEALTHY;
    }

    final Machine machine;
    final Ledger ledger;
    boolean isAlive = true;

    private final World world;
    private final boolean isSharded;
    private final List<CachedFile> files = new ArrayList<>();
    private final ActiveRule rule;
    private final Claims claims;
    private final Account.Opener accounts;

    SimulatedNode(
            World world,
            Machine machine,
            Rule configured,
            int nodes,
            boolean isSharded,
            LimitResolver limits,
            AnchorResolver anchors) {
        this.world = world;
        this.machine = machine;
        this.isSharded = isSharded;
        long started = world.now - world.random.nextLong(World.HOUR);
        MicroClock intervals = () -> world.now - started;
        MicroClock timeOfDay = () -> world.now + machine.clockErrorMicros;
        Warnings warnings = new Warnings();
        SharedSlots slots = new SharedSlots();
        LocalFallback backstop =
                new LocalFallback(new MemoryBackend(timeOfDay, 1_000), timeOfDay, intervals, () -> nodes, slots);
        Store store = new SharedStore(
                this, new RememberedRefusals(intervals, true), backstop, slots, NoIndex.create(), Verdict.Source.REDIS);
        BillingStore billing = new BillingStore(
                store, world.store.records(), () -> nodes, timeOfDay, intervals, () -> 0, () -> false, "sim", null);
        Ledgers ledgers = new Ledgers(
                new LedgerSettings("sim", ZoneOffset.UTC, 366 * Limit.DAY_MICROS, 1_000, warnings),
                any -> billing,
                new Disk(),
                () -> anchors,
                intervals,
                world.random::nextLong,
                work -> after(0, work));
        Rulebook rulebook = new Rulebook(
                Map.of(configured.name(), configured), new Budgets("sim", ZoneOffset.UTC, List.of(ledgers)), warnings);
        this.rule = rulebook.get(configured.name());
        this.ledger = ledgers.of(rule);
        AccessList orders = new AccessList(rulebook, CALLERS, (address, bits) -> address, intervals, timeOfDay);
        this.claims = new Claims(
                CALLERS,
                new BudgetSelector(null, () -> limits, intervals, warnings),
                List.of(ledgers),
                orders,
                null,
                new Activity());
        Router router = new Router(new Stores(store));
        WaitingRoom room = new WaitingRoom(1, new Timers());
        EventDetector notices = new EventDetector(new BucketAdmin(router.stores()), intervals, event -> {});
        Engine engine = new Engine(
                router,
                room,
                new WaitQueues(room),
                new SlotRenewer(router, slots, () -> false),
                new RefusedCallers(),
                notices,
                null);
        this.accounts = new Account.Opener(engine, Duration.ofDays(1));
    }

    static Rule ruleOf(BilledRule billed, List<Limit> limits, Map<String, List<Limit>> plans, FailurePolicy policy) {
        return new Rule(
                "tokens",
                "tokens",
                List.of(),
                List.of(),
                List.of(),
                List.of(new KeyPart(List.of(KeySource.USER))),
                limits,
                Algorithm.FIXED_WINDOW,
                Duration.ZERO,
                null,
                plans,
                1,
                Map.of(),
                Count.ALL,
                false,
                Duration.ZERO,
                null,
                Mode.ENFORCE,
                policy,
                MissingKey.REFUSE,
                null,
                List.of(),
                null,
                true,
                null,
                List.of(billed));
    }

    void after(long micros, Runnable work) {
        world.after(micros, () -> {
            if (isAlive) {
                work.run();
            }
        });
    }

    /** With a null plan, the call gives none. */
    Claim claimOf(String customer, @Nullable String plan, long cost) {
        return claims.of(rule, OUTSIDE, new StatedCall(customer, cost, plan));
    }

    void ask(Claim claim, boolean reserves, Consumer<CodeDecision> then) {
        CodeDecision decision = new CodeDecision(accounts.ofCall(), CodeDecision.Patience.CALLS_BACK);
        if (reserves) {
            decision.reserve(claim);
        } else {
            decision.ask(claim);
        }
        // Through the queue, so that nothing swallows a failed assertion.
        decision.whenDecided(() -> after(0, () -> {
            assertThat(decision.fault()).isNull();
            then.accept(decision);
        }));
    }

    /** What it has sent may still arrive. */
    void kill(boolean losesPower) {
        isAlive = false;
        if (losesPower) {
            files.forEach(file -> file.unsynced.reset());
        }
        files.forEach(JournalFolder.File::release);
    }

    @Override
    public String partitionOf(Caller caller) {
        return isSharded ? caller.digest() : "";
    }

    @Override
    public void submit(Call call) {
        Link link = machine.link == Link.ERRATIC
                ? world.oneIn(3) ? world.anyOf(List.of(Link.values())) : Link.HEALTHY
                : machine.link;
        if (link == Link.DOWN) {
            call.fail("The server is unavailable");
            return;
        }
        assertThat(call.command().steps().stream()
                        .map(step -> partitionOf(step.caller()))
                        .distinct())
                .hasSize(1);
        call.taken(() -> {});
        after(TIMEOUT, () -> call.cancel(false));
        if (link != Link.LOSES_REQUESTS) {
            world.after(link == Link.FROZEN ? world.random.nextLong(LONGEST_DELAY) : latency(), () -> {
                List<Reading> readings = world.store.submit(call.command()).join();
                if (link != Link.LOSES_REPLIES) {
                    after(latency(), () -> call.complete(readings));
                }
            });
        }
    }

    private long latency() {
        return 100 + world.random.nextLong(world.oneIn(10) ? 40 * World.MILLI : 3 * World.MILLI);
    }

    /** Notes the files that this process holds, so that its death lets go of them. */
    private final class Disk implements JournalFolder {
        @Override
        public File create(String name) {
            files.add(new CachedFile(machine.disk.create(name)));
            return files.get(files.size() - 1);
        }

        @Override
        public List<String> names() {
            return machine.disk.names();
        }

        @Override
        public @Nullable File take(String name) {
            File file = machine.disk.take(name);
            Optional.ofNullable(file).map(CachedFile::new).ifPresent(files::add);
            return file;
        }
    }

    /** What is appended stays in the system's cache until it is synced. */
    private static final class CachedFile implements JournalFolder.File {
        final ByteArrayOutputStream unsynced = new ByteArrayOutputStream();
        private final JournalFolder.File onDisk;

        CachedFile(JournalFolder.File onDisk) {
            this.onDisk = onDisk;
        }

        @Override
        public long size() {
            return onDisk.size() + unsynced.size();
        }

        @Override
        public void append(byte[] bytes) {
            unsynced.writeBytes(bytes);
        }

        @Override
        public byte[] read(long from, int length) throws IOException {
            ByteArrayOutputStream all = new ByteArrayOutputStream();
            all.writeBytes(onDisk.read(0, (int) onDisk.size()));
            unsynced.writeTo(all);
            return Arrays.copyOfRange(all.toByteArray(), (int) from, (int) from + length);
        }

        @Override
        public void sync() throws IOException {
            onDisk.append(unsynced.toByteArray());
            unsynced.reset();
        }

        @Override
        public void delete() throws IOException {
            onDisk.delete();
        }

        @Override
        public void release() {
            try {
                sync();
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
            onDisk.release();
        }
    }
}
