package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.DirectStore;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** Each shared store must answer increments and record accesses exactly as the in-memory one does. */
public abstract class CounterContract {
    private static final long SECOND = 1_000_000;

    private final DirectStore store;

    protected CounterContract(DirectStore store) {
        this.store = store;
    }

    @Test
    void aRandomTimelineGivesTheSameAnswers() {
        Set<String> outcomes = new HashSet<>();
        try (Backends backends = new Backends(store)) {
            Random random = new Random(Integer.getInteger("seed", 0));
            String caller = UUID.randomUUID().toString();
            StoredRecord last = new StoredRecord(0, 0, StoredRecord.NONE, StoredRecord.NONE);
            for (int step = 0; step < 1_500; step++) {
                long now = backends.nowMicros().addAndGet(random.nextInt(10) == 0 ? random.nextInt(25) * SECOND : 0);
                Command command =
                        random.nextInt(4) == 0 ? access(random, last, now).command(caller) : increment(random, caller);
                List<Reading> expected = backends.runInMemory(command);
                assertThat(shown(command, backends.run(command)))
                        .as("Step %d: %s", step, command)
                        .isEqualTo(shown(command, expected));
                if (command.steps().get(0).bucket() instanceof RecordAccess access
                        && !(access.action() instanceof RecordAccess.Write)) {
                    last = StoredRecord.in(expected.get(0));
                }
                outcomes.add(command.op()
                        + (expected.isEmpty()
                                ? " other counter"
                                : " " + expected.get(0).fit()));
            }
        }
        assertThat(outcomes)
                .contains(
                        "ACQUIRE NOW",
                        "ACQUIRE LATER",
                        "ACQUIRE other counter",
                        "CHARGE NOW",
                        "RECORD NOW",
                        "RECORD LATER");
    }

    private static RecordAccess access(Random random, StoredRecord last, long now) {
        List<BoundedCounter.Entry> fenced =
                List.of(new BoundedCounter.Entry(random.nextInt(8), BoundedCounter.FENCED, 0, 0, 0));
        byte[] counter = BoundedCounter.of(
                        now + 60 * SECOND,
                        -1,
                        7,
                        random.nextInt(30),
                        0,
                        random.longs(BoundedCounter.NOTE_FIELDS).toArray(),
                        fenced)
                .bytes();
        boolean deletes = random.nextInt(10) == 0;
        RecordAccess.Action action = switch (random.nextInt(6)) {
            case 0 -> new RecordAccess.Read();
            case 1 -> RecordAccess.Stop.ALWAYS;
            case 2 -> new RecordAccess.Stop(-1);
            default ->
                new RecordAccess.Write(
                        Arrays.copyOf(last.record(), Math.min(4, last.record().length)),
                        last.counter(),
                        deletes ? StoredRecord.NONE : ("" + random.nextLong()).getBytes(StandardCharsets.UTF_8),
                        deletes ? StoredRecord.NONE : counter,
                        100_000 * SECOND);
        };
        return new RecordAccess("record", "counter", action);
    }

    private static Command increment(Random random, String caller) {
        boolean acquires = random.nextInt(3) > 0;
        long amount = acquires ? random.nextInt(12) : random.nextInt(12) - 6;
        boolean reserves = random.nextBoolean();
        Increment increment = new Increment(
                "counter",
                random.nextInt(10) == 0 ? 5 : random.nextInt(2) - 1,
                random.nextInt(10) == 0 ? 5 : 7L * random.nextInt(2),
                random.nextInt(4),
                1 + random.nextInt(2),
                reserves ? 0 : amount,
                reserves ? amount : 0);
        boolean shadow = acquires && random.nextInt(5) == 0;
        List<Command.Step> steps = new ArrayList<>(
                List.of(new Command.Step(Caller.named(caller), increment, 0, shadow, acquires ? amount : 0, 0)));
        if (acquires && random.nextBoolean()) {
            steps.add(new Command.Step(
                    Caller.named(caller),
                    Backends.bucket(Bucket.Kind.FIXED_WINDOW, 15, 15, 10 * SECOND, 0),
                    0,
                    shadow,
                    amount,
                    0));
            steps.add(new Command.Step(
                    Caller.named(caller), Backends.bucket(Bucket.Kind.BAN, 1, 1, SECOND, 0), 0, shadow, 1, 0));
        }
        return new Command(acquires ? Command.Op.ACQUIRE : Command.Op.CHARGE, steps);
    }

    /** After an increment only the counter's head is promised. */
    private static List<String> shown(Command command, List<Reading> readings) {
        return readings.stream()
                .map(reading -> {
                    if (!(reading.detail() instanceof StoredRecord stored)) {
                        return reading.toString();
                    }
                    int length =
                            command.op() == Command.Op.RECORD ? stored.counter().length : BoundedCounter.HEAD_BYTES;
                    return reading.fit() + " " + stored.nowMicros() + " " + stored.reserved() + " "
                            + HexFormat.of().formatHex(stored.counter(), 0, length) + " "
                            + HexFormat.of().formatHex(stored.record());
                })
                .toList();
    }
}
