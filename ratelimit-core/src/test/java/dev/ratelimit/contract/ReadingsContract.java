package dev.ratelimit.contract;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.fairness.FairBucket;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.DirectStore;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each shared store must give exactly the readings that the one in memory gives, on seeded random timelines. */
public abstract class ReadingsContract {
    private static final long[] COUNTS = {1, 3, 7, 100, 4_999, 999_999_937, Limit.MAX_COUNT};
    private static final long[] PERIODS_MICROS = {
        1_000, 1_000_000, 7_000_000, 3_600_000_000L, Limit.DAY_MICROS, 366 * Limit.DAY_MICROS
    };

    private final DirectStore store;

    protected ReadingsContract(DirectStore store) {
        this.store = store;
    }

    @ParameterizedTest
    @EnumSource(
            names = {"BAN", "FAIR_RATE", "FAIR_SLOTS", "MARKS", "COUNTER", "RECORD"},
            mode = EnumSource.Mode.EXCLUDE)
    void onSeededTimelines(Kind kind) {
        for (int seed = 0; seed < 3; seed++) {
            try (Backends backends = new Backends(store)) {
                Random random = new Random(seed);
                for (int timeline = 0; timeline < 12; timeline++) {
                    play(backends, kind, random);
                }
            }
        }
    }

    @ParameterizedTest
    @EnumSource(
            names = {"BAN", "FAIR_RATE", "FAIR_SLOTS", "MARKS", "COUNTER", "RECORD"},
            mode = EnumSource.Mode.EXCLUDE)
    @Tag("tools")
    void onTheSharesOfALimit(Kind kind) {
        Random random = new Random(1);
        try (Backends backends = new Backends(store)) {
            for (int members : new int[] {1, 3, 7, 8, 14, 2000}) {
                String caller = UUID.randomUUID().toString();
                long count = kind == Kind.SLOTS ? 12 : members == 8 ? 50_000_000 : 2000;
                LimitBucket whole =
                        (LimitBucket) Backends.bucket(kind, count, count, kind == Kind.SLOTS ? 0 : 1_000_000, 300_000);
                for (int i = 0; i < (members > 14 ? 800 : 300); i++) {
                    backends.nowMicros()
                            .addAndGet(
                                    members > 14
                                            ? 50
                                            : random.nextInt(40) == 0
                                                    ? random.nextLong(-1000, 90_000_000)
                                                    : random.nextInt(10_000));
                    int id = random.nextInt(members);
                    FairBucket share =
                            FairBucket.beside(whole, new Member(id * -7919, 1 + id % 4, members == 3 ? 0 : id % 3));
                    Op op = random.nextInt(4) > 0 ? Op.ACQUIRE : kind == Kind.SLOTS ? Op.RENEW : Op.CHARGE;
                    op = random.nextInt(6) == 0 ? Op.REFUND : op;
                    long amount = kind == Kind.SLOTS
                            ? 1
                            : random.nextLong(members > 14 ? 3 : count / (members % 7 == 0 ? 2 : 10));
                    long slotId = op == Op.ACQUIRE ? i : Math.max(0, i - random.nextInt(20));
                    // A node that knows nothing of shares charges the limit alone.
                    Command command = new Command(
                            op,
                            Stream.of(whole, share)
                                    .limit(random.nextInt(30) == 0 ? 1 : 2)
                                    .map(bucket -> new Step(Caller.named(caller), bucket, 0, false, amount, slotId))
                                    .toList());
                    agreed(backends, i, command);
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void onMarksBesideABan(boolean reserves) {
        Random random = new Random(1);
        String caller = UUID.randomUUID().toString();
        InFlightBucket marks = new InFlightBucket("marks", reserves);
        Bucket held = LimitBucket.of("marks", "", Kind.SLOTS, marks.limit(), 0, ZoneOffset.UTC);
        Bucket rate = Backends.bucket(Kind.SLIDING_LOG, 4, 4, 20_000_000, 0);
        List<Bucket> buckets = List.of(rate, marks, Backends.bucket(Kind.BAN, 1, 1, 2_000_000, 0));
        try (Backends backends = new Backends(store)) {
            for (int i = 0; i < 1000; i++) {
                backends.nowMicros().addAndGet(random.nextInt(1_000_000));
                long id = i;
                Command command = switch (random.nextInt(8)) {
                    case 0 -> Command.on(Op.CHARGE, Caller.named(caller), List.of(rate), 1);
                    case 1, 2, 3, 4 ->
                        new Command(
                                Op.REFUND,
                                List.of(new Step(
                                        Caller.named(caller), held, 0, false, 1, Math.max(0, id - random.nextInt(5)))));
                    default ->
                        new Command(
                                Op.ACQUIRE,
                                buckets.stream()
                                        .map(bucket -> new Step(
                                                Caller.named(caller), bucket, 0, false, bucket.amountFor(1), id))
                                        .toList());
                };
                agreed(backends, i, command);
            }
        }
    }

    private static void play(Backends backends, Kind kind, Random random) {
        String caller = UUID.randomUUID().toString();
        long period = kind == Kind.SLOTS ? 10_000_000 : PERIODS_MICROS[random.nextInt(PERIODS_MICROS.length)];
        Bucket bucket = bucket(kind, period, random);
        Bucket other =
                Backends.bucket(kind == Kind.TOKEN_BUCKET ? Kind.FIXED_WINDOW : Kind.TOKEN_BUCKET, 20, 20, period, 0);
        Bucket ban = Backends.bucket(Kind.BAN, 1, 1, period / 2, 0);
        List<Long> stamps = new ArrayList<>(List.of(0L));
        for (int i = 0; i < 100; i++) {
            backends.nowMicros()
                    .addAndGet(
                            random.nextInt(3) == 0
                                    ? 0
                                    : random.nextLong(-period / 50, period / (1 + random.nextInt(30))));
            bucket = random.nextInt(20) == 0 ? bucket(kind, period, random) : bucket;
            Op op = random.nextBoolean() ? Op.ACQUIRE : Op.values()[random.nextInt(Op.values().length)];
            op = op == Op.RENEW && kind != Kind.SLOTS ? Op.REFUND : op;
            op = op == Op.RECORD ? Op.TOUCH : op;
            long amount =
                    kind == Kind.SLOTS ? 1 : random.nextLong(2 + bucket.limit().burst() / (1 + random.nextInt(4)));
            long stamp = op == Op.ACQUIRE || op == Op.CHARGE
                    ? random.nextLong(1L << 48)
                    : stamps.get(stamps.size() - 1 - random.nextInt(Math.min(4, stamps.size())));
            boolean shadow = random.nextInt(5) == 0;
            List<Step> steps =
                    new ArrayList<>(List.of(new Step(Caller.named(caller), bucket, 0, shadow, amount, stamp)));
            if (op == Op.ACQUIRE && random.nextBoolean()) {
                steps.add(new Step(Caller.named(caller), ban, 0, shadow, random.nextInt(2), 0));
                steps.add(new Step(Caller.named(caller), other, 1, random.nextBoolean(), 3, 0));
            }
            Command command = new Command(op, steps);
            stamps.add(agreed(backends, i, command).get(0).stamp());
        }
    }

    private static Bucket bucket(Kind kind, long period, Random random) {
        long count = COUNTS[random.nextInt(kind == Kind.SLOTS ? 3 : kind == Kind.SLIDING_LOG ? 5 : COUNTS.length)];
        long burst = kind.hasBurst() && random.nextBoolean() ? COUNTS[random.nextInt(COUNTS.length)] : count;
        return Backends.bucket(
                kind, count, burst, kind == Kind.SLOTS ? 0 : period, random.nextLong(Math.min(period, 600_000_000)));
    }

    private static List<Reading> agreed(Backends backends, int step, Command command) {
        List<Reading> expected = backends.runInMemory(command);
        assertThat(backends.run(command)).as("Step %d: %s", step, command).isEqualTo(expected);
        return expected;
    }
}
