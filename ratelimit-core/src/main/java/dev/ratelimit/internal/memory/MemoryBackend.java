package dev.ratelimit.internal.memory;

import dev.ratelimit.internal.algorithm.CounterSteps;
import dev.ratelimit.internal.algorithm.Interpreter;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.RecordIndex;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps buckets in this JVM, and runs each command at once on the calling thread. It serves {@code store: memory} and
 * the local fallback of a shared store.
 *
 * <p>Callers are spread over 64 locks. A command takes the locks of all its callers, reads the clock, and has the
 * {@link Interpreter} run its steps, which makes it atomic. Counts and bans are each in a bounded {@link UsageTable},
 * and records and counters are in {@link MemoryRecords}.
 *
 * <p>A change must take the locks in ascending order, or two commands can deadlock. It must complete a call only after
 * the locks are free, since that continues the request. And the answers must stay those of Redis and PostgreSQL, which
 * {@code StoreContract} checks.
 */
public final class MemoryBackend implements Backend {
    /** The most buckets that are kept, summed over all callers. */
    public static final int DEFAULT_CAPACITY = 100_000;

    private final MicroClock clock;
    private final UsageTable counts;
    // Bans have their own table, so that no flood of callers can push one out.
    private final UsageTable bans;
    private final MemoryRecords records;
    private final int capacity;
    // These are monitors, which spin briefly where a ReentrantLock would park an event loop.
    private final Object[] stripes = new Object[Long.SIZE];

    public MemoryBackend(MicroClock clock, int capacity) {
        this(clock, capacity, () -> {});
    }

    /** {@code onLoss} is told of each count or ban that is dropped for lack of room before it has run out. */
    public MemoryBackend(MicroClock clock, int capacity, Runnable onLoss) {
        this.clock = clock;
        this.counts = new UsageTable(capacity, onLoss);
        this.bans = new UsageTable(capacity, onLoss);
        this.records = new MemoryRecords(clock, capacity, caller -> stripes[stripeOf(Caller.named(caller))]);
        this.capacity = capacity;
        Arrays.setAll(stripes, i -> new Object());
    }

    public long size() {
        return counts.size();
    }

    @Override
    public void submit(Call call) {
        Command command = call.command();
        if (command.op() != Command.Op.RECORD) {
            call.complete(run(command));
            return;
        }
        RecordAccess access = (RecordAccess) command.steps().get(0).bucket();
        if (records.lacksRoomFor(access)) {
            call.fail("The in-memory store is full");
            return;
        }
        List<Reading> readings;
        synchronized (stripes[stripeOf(command.caller())]) {
            readings = records.access(command.caller().digest(), access, clock.nowMicros());
        }
        call.complete(readings);
    }

    List<Reading> run(Command given) {
        Command command = given.steps().isEmpty() || !given.caller().isOnlyDigest() ? given : withKnownCaller(given);
        long stripeBits = 0;
        for (int i = 0; i < command.steps().size(); i++) {
            stripeBits |= 1L << stripeOf(command.steps().get(i).caller());
        }
        return stripeBits == 0 ? List.of() : lockAndRun(stripeBits, command);
    }

    /** Buckets are kept under their callers' own text, so a digest has to be traced back to that. */
    private Command withKnownCaller(Command command) {
        return new Command(
                command.op(),
                command.steps().stream()
                        .map(step -> {
                            String digest = step.caller().digest();
                            Caller known =
                                    tableOf(step).search(digest, step.bucket().id());
                            return new Command.Step(
                                    known != null ? known : Caller.named(digest),
                                    step.bucket(),
                                    step.claim(),
                                    step.shadow(),
                                    step.amount(),
                                    step.stamp());
                        })
                        .toList());
    }

    /** Takes the locks in ascending order, so that two commands can't deadlock. */
    private List<Reading> lockAndRun(long stripeBits, Command command) {
        synchronized (stripes[Long.numberOfTrailingZeros(stripeBits)]) {
            long others = stripeBits & (stripeBits - 1);
            return others == 0 ? runLocked(command) : lockAndRun(others, command);
        }
    }

    private List<Reading> runLocked(Command command) {
        long now = clock.nowMicros();
        List<Command.Step> steps = command.steps();
        if (CounterSteps.anyIn(command)) {
            return CounterSteps.increment(
                    command,
                    now,
                    i -> records.valueOf(
                            steps.get(i).caller().digest(),
                            steps.get(i).bucket().id(),
                            now),
                    i -> cellOf(steps.get(i), now));
        }
        Interpreter.Cell[] cells = new Interpreter.Cell[steps.size()];
        for (int i = 0; i < cells.length; i++) {
            cells[i] = cellOf(steps.get(i), now);
        }
        return Interpreter.run(command.op(), cells, now);
    }

    /** Brings a caller's use up to so many units as of an earlier time, unless it is higher already. */
    public void raise(Caller caller, RateBucket bucket, long units, long atMicros) {
        synchronized (stripes[stripeOf(caller)]) {
            long now = clock.nowMicros();
            Usage earlier = Usage.unused(bucket, atMicros);
            earlier.charge(units, 0);
            Usage raised = earlier.at(bucket, now);
            MemoryCell cell = cellOf(new Command.Step(caller, bucket, 0, false, 0, 0), now);
            if (cell.stored == null || cell.stored.usage().at(bucket, now).remaining() > raised.remaining()) {
                cell.save(raised, now);
            }
        }
    }

    private static int stripeOf(Caller caller) {
        return caller.hashCode() & (Long.SIZE - 1);
    }

    private UsageTable tableOf(Command.Step step) {
        return step.bucket() instanceof BanBucket ? bans : counts;
    }

    private MemoryCell cellOf(Command.Step step, long now) {
        return new MemoryCell(
                step, tableOf(step).find(step.caller(), step.bucket().id()), now);
    }

    /** Those of any rule. */
    Stream<Caller> callersWith(Caller.Value part) {
        return Stream.concat(bans.callersWith(part), counts.callersWith(part)).distinct();
    }

    /** Drops all buckets of these callers, and of those who have one of them as a part. A cleared bucket would keep the name. */
    public void forget(Set<Caller> callers) {
        Set<Caller> all = new HashSet<>(callers);
        Set<Caller.Value> parts = new HashSet<>();
        for (Caller caller : callers) {
            if (caller.parts().size() == 1) {
                Caller.Value part = caller.parts().get(0);
                parts.add(part.bounded());
                if (part.source().equals(KeySource.IP.tag())) {
                    all.add(FailuresByAddress.callerOf(part.text()));
                }
            }
        }
        removeIf((caller, bucketId) -> all.contains(caller)
                || (caller.hasSeveralParts() && caller.parts().stream().anyMatch(parts::contains)));
    }

    /** The test gets each bucket's caller and id. */
    public void removeIf(BiPredicate<Caller, String> isGone) {
        counts.removeIf(isGone);
        bans.removeIf(isGone);
    }

    public RecordIndex records() {
        return records;
    }

    public int capacity() {
        return capacity;
    }

    private final class MemoryCell extends Interpreter.Cell {
        private final UsageTable.@Nullable Entry stored;

        MemoryCell(Command.Step step, UsageTable.@Nullable Entry stored, long now) {
            super(step, stored == null ? null : stored.usage(), now);
            this.stored = stored;
        }

        @Override
        protected void save(Usage changed, long now) {
            tableOf(step).save(step.caller(), step.bucket().id(), stored, changed, now);
        }
    }
}
