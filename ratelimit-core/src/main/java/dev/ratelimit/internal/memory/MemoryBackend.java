package dev.ratelimit.internal.memory;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.Expiry;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Reading.Fit;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Runs commands on state in this JVM. The twin of {@code commands.lua}. */
public final class MemoryBackend implements Backend {

    /** Buckets in use, summed over callers. When full, Caffeine drops the least used, so an offender stays. */
    public static final int DEFAULT_CAPACITY = 100_000;

    private static final int ENTRIES_PER_WEIGHT = 8;
    // Expiry runs on real time and only frees memory. The margin lets an injected clock stand still.
    private static final Duration EXPIRY_MARGIN = Duration.ofMinutes(1);

    private final MicroClock clock;
    private final Cache<String, Usage> usages;
    // Apart, so that no flood of callers can push out a ban.
    private final Cache<String, Usage> bans;
    // Monitors, which spin where a lock would park an event loop.
    private final Object[] stripes = new Object[Long.SIZE];

    public MemoryBackend(MicroClock clock, int capacity) {
        this.clock = clock;
        this.usages = newCache(capacity);
        this.bans = newCache(capacity);
        Arrays.setAll(stripes, i -> new Object());
    }

    private static Cache<String, Usage> newCache(int capacity) {
        return Caffeine.newBuilder()
                .maximumWeight(capacity)
                .weigher((String key, Usage usage) -> 1 + usage.size() / ENTRIES_PER_WEIGHT)
                .expireAfter(Expiry.writing(
                        (String key, Usage usage) -> EXPIRY_MARGIN.plus(usage.untilWhole(), ChronoUnit.MICROS)))
                .executor(Runnable::run)
                .build();
    }

    public long size() {
        usages.cleanUp();
        return usages.estimatedSize();
    }

    @Override
    public CompletableFuture<List<Reading>> submit(Command command) {
        long stripeBits = 0;
        for (Step step : command.steps()) {
            stripeBits |= 1L << stripeOf(step.caller());
        }
        return completedFuture(runLocked(stripeBits, command));
    }

    /** Always in ascending order, so that two commands can't deadlock. */
    private List<Reading> runLocked(long stripeBits, Command command) {
        if (stripeBits != 0) {
            synchronized (stripes[Long.numberOfTrailingZeros(stripeBits)]) {
                return runLocked(stripeBits & (stripeBits - 1), command);
            }
        }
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
        List<Reading> readings = new ArrayList<>(cells.size());
        cells.forEach(cell -> readings.add(cell.reading()));
        return readings;
    }

    /** Brings a caller's use up to so many units as of an earlier time, unless it is higher already. */
    public void raise(String caller, RateBucket bucket, long units, long atMicros) {
        synchronized (stripes[stripeOf(caller)]) {
            long now = clock.nowMicros();
            Usage earlier = Usage.unused(bucket, atMicros);
            earlier.charge(units, 0);
            Usage raised = earlier.at(bucket, now);
            Usage known = usages.getIfPresent(caller + bucket.id());
            if (known == null || known.at(bucket, now).remaining() > raised.remaining()) {
                usages.put(caller + bucket.id(), raised);
            }
        }
    }

    private static int stripeOf(String caller) {
        return caller.hashCode() & (Long.SIZE - 1);
    }

    private static void acquire(List<Cell> cells) {
        BitSet refusedClaims = new BitSet();
        boolean allowed = true;
        Cell previous = null;
        for (Cell cell : cells) {
            if (previous != null) {
                cell.usage.follow(previous.usage);
            }
            previous = cell;
            if (cell.isBan()
                    && cell.step.amount() > 0
                    && refusedClaims.get(cell.step.claim())
                    && cell.usage.untilWhole() == 0) {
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
            } else if (cell.usage.hasNews()) {
                cell.apply(Op.TOUCH);
            }
        }
    }

    /** One step, and what has been found out about it. */
    private final class Cell {
        private final Step step;
        private final String key;
        private final long now;
        private Usage usage;
        private Fit fit = Fit.NOW;

        private long delay;
        private long stamp;

        Cell(Step step, long now) {
            this.step = step;
            this.key = step.caller() + step.bucket().id();
            this.now = now;
            Usage stored = (isBan() ? bans : usages).getIfPresent(key);
            this.usage = stored == null ? Usage.unused(step.bucket(), now) : stored.at(step.bucket(), now);
        }

        boolean isBan() {
            return step.bucket() instanceof BanBucket;
        }

        void apply(Op op) {
            switch (op) {
                case PEEK, ACQUIRE -> {
                    fit = usage.fit(step.bucket().limit(), step.amount());
                    return;
                }
                case CHARGE -> {
                    delay = usage.delay();
                    stamp = usage.charge(step.amount(), step.stamp());
                }
                case REFUND -> usage.refund(step.amount(), step.stamp());
                case RENEW -> usage.renew(step.stamp());
                case CLEAR -> usage = Usage.unused(step.bucket(), now);
                case TOUCH -> {}
            }
            (isBan() ? bans : usages).put(key, usage);
        }

        Reading reading() {
            return usage.reading(step.bucket().limit(), now, fit, step.amount(), delay, stamp);
        }
    }
}
