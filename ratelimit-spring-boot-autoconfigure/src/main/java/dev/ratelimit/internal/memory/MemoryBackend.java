package dev.ratelimit.internal.memory;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BackendStore;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Reading.Fit;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;

/** Runs commands on state in this JVM. The twin of {@code commands.lua}. */
public final class MemoryBackend implements Backend {

    /** Meters in use, summed over callers. When full, Caffeine drops the least used, so an offender stays. */
    public static final int DEFAULT_CAPACITY = 100_000;

    private static final int LOG_ENTRIES_PER_WEIGHT = 8;
    // Expiry runs on real time and only frees memory. The margin lets an injected clock stand still.
    private static final Duration EXPIRY_MARGIN = Duration.ofMinutes(1);

    private final MicroClock clock;
    private final Cache<String, Usage> usages;
    private final ReentrantLock[] stripes = new ReentrantLock[Long.SIZE];

    public MemoryBackend(MicroClock clock, int capacity) {
        this.clock = clock;
        this.usages = Caffeine.newBuilder()
                .maximumWeight(capacity)
                .weigher((String key, Usage usage) ->
                        usage instanceof SlidingLog log ? 1 + log.size() / LOG_ENTRIES_PER_WEIGHT : 1)
                .expireAfter(Expiry.writing(
                        (String key, Usage usage) -> EXPIRY_MARGIN.plus(usage.untilWhole(), ChronoUnit.MICROS)))
                .executor(Runnable::run)
                .build();
        Arrays.setAll(stripes, i -> new ReentrantLock());
    }

    /** A store over this backend, whose answers never need waiting for. */
    public Store asStore(Verdict.Source source) {
        return new BackendStore(this, answer -> true, source);
    }

    public long size() {
        usages.cleanUp();
        return usages.estimatedSize();
    }

    @Override
    public CompletableFuture<List<Reading>> submit(Command command) {
        long stripeBits = 0;
        for (Step step : command.steps()) {
            stripeBits |= 1L << (step.caller().hashCode() & (Long.SIZE - 1));
        }
        // Always in ascending order, so that two commands can't deadlock.
        forEachStripe(stripeBits, ReentrantLock::lock);
        try {
            long now = clock.nowMicros();
            List<Cell> cells = new ArrayList<>(command.steps().size());
            for (Step step : command.steps()) {
                cells.add(new Cell(step, now));
            }
            if (command.op() == Op.ACQUIRE) {
                acquire(cells);
            } else {
                cells.forEach(cell -> cell.apply(command.op()));
            }
            return CompletableFuture.completedFuture(
                    cells.stream().map(Cell::reading).toList());
        } finally {
            forEachStripe(stripeBits, ReentrantLock::unlock);
        }
    }

    private void forEachStripe(long bits, Consumer<ReentrantLock> action) {
        for (long rest = bits; rest != 0; rest &= rest - 1) {
            action.accept(stripes[Long.numberOfTrailingZeros(rest)]);
        }
    }

    private static void acquire(List<Cell> cells) {
        BitSet refusedClaims = new BitSet();
        boolean allowed = true;
        for (Cell cell : cells) {
            if (cell.isBan() && refusedClaims.get(cell.step.claim()) && cell.usage.untilWhole() == 0) {
                cell.apply(Op.CHARGE);
            }
            cell.apply(Op.PEEK);
            if (cell.fit != Fit.NOW) {
                refusedClaims.set(cell.step.claim());
                allowed &= cell.step.shadow();
            }
        }
        for (Cell cell : cells) {
            if (allowed && !cell.isBan() && !refusedClaims.get(cell.step.claim())) {
                cell.apply(Op.CHARGE);
            }
        }
    }

    private static Usage unused(Meter meter, long now) {
        Usage empty = switch (meter.kind()) {
            case TOKEN_BUCKET -> new TokenBucket(meter, now);
            case FIXED_WINDOW -> new FixedWindow(meter, now);
            case SLIDING_WINDOW -> new SlidingWindow(meter, now);
            case SLIDING_LOG -> new SlidingLog(meter, now);
            case LEAKY_BUCKET -> new LeakyBucket(meter, now);
            case SLOTS -> new Slots(meter, now);
            case BAN -> new Ban(meter, now);
        };
        return empty.at(meter, now);
    }

    /** One step, and what has been found out about it. */
    private final class Cell {
        private final Step step;
        private final String key;
        private final long now;
        private Usage usage;
        private Fit fit = Fit.NOW;
        private long wait;
        private long delay;
        private long stamp;

        Cell(Step step, long now) {
            this.step = step;
            this.key = step.caller() + step.meter().id();
            this.now = now;
            Usage stored = usages.getIfPresent(key);
            this.usage = stored == null ? unused(step.meter(), now) : stored.at(step.meter(), now);
        }

        boolean isBan() {
            return step.meter().kind() == Meter.Kind.BAN;
        }

        void apply(Op op) {
            switch (op) {
                case PEEK, ACQUIRE -> {
                    check();
                    return;
                }
                case CHARGE -> {
                    delay = usage.delay();
                    stamp = usage.charge(step.amount(), step.stamp());
                }
                case REFUND -> usage.refund(step.amount(), step.stamp());
                case RENEW -> usage.renew(step.stamp());
                case CLEAR -> usage = unused(step.meter(), now);
                case TOUCH -> {}
            }
            usages.put(key, usage);
        }

        private void check() {
            Limit limit = step.meter().limit();
            if (limit.count() == 0 || step.amount() > limit.burst()) {
                fit = Fit.NEVER;
            } else {
                wait = usage.waitFor(step.amount());
                fit = wait == 0 ? Fit.NOW : Fit.LATER;
            }
        }

        Reading reading() {
            Limit limit = step.meter().limit();
            long remaining = usage.remaining();
            long oneMore = Math.max(0, remaining) + 1;
            if (fit == Fit.NOW) {
                wait = oneMore > limit.burst() ? 0 : usage.waitFor(oneMore);
            }
            return new Reading(
                    fit, limit.count(), limit.burst(), remaining, wait, now + usage.untilWhole(), delay, stamp);
        }
    }
}
