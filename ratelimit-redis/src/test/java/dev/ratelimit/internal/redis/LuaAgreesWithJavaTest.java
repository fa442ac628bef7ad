package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.contract.ReadingsContract;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.fairness.FairBucket;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.DirectRedis;
import dev.ratelimit.testing.SharedRedis;
import io.lettuce.core.RedisClient;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.ByteArrayCodec;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Beyond the contract, the script answers a whole batch as the Java answers its commands one by one. */
class LuaAgreesWithJavaTest extends ReadingsContract {
    private static final LimitBucket SMALLER_PLAN =
            (LimitBucket) Backends.bucket(Kind.TOKEN_BUCKET, 10, 20, 1_000_000, 0);
    private static final LimitBucket LARGER_PLAN =
            (LimitBucket) Backends.bucket(Kind.TOKEN_BUCKET, 70, 90, 1_000_000, 0);

    private final Random random = new Random(1);
    private final List<Caller> callers = Stream.generate(
                    () -> Caller.named(UUID.randomUUID().toString()))
            .limit(40)
            .toList();
    private long lastSlotId;
    private long lastStamp;

    @AutoClose
    private final Backends backends = new Backends(DirectRedis.SHARED);

    @AutoClose
    private final RedisClient client = RedisClient.create(SharedRedis.URL);

    LuaAgreesWithJavaTest() {
        super(DirectRedis.SHARED);
    }

    @Test
    void onBatchesOfEqualAndUnequalCommands() {
        List<Bucket> buckets = List.of(
                Backends.bucket(Kind.TOKEN_BUCKET, 70, 300, 1_000_000, 0),
                Backends.bucket(Kind.FIXED_WINDOW, 200, 200, 1_000_000, 0));
        for (int burst = 0; burst < 60; burst++) {
            backends.nowMicros().addAndGet(random.nextInt(3_000_000));
            // Batches may overtake each other, so a caller's commands all cost the same.
            int[] amounts = {random.nextInt(4), random.nextInt(8)};
            int kinds = 1 + random.nextInt(2);
            List<Command> commands = random.ints(400, 0, 2)
                    .mapToObj(caller -> Command.on(
                            Op.ACQUIRE,
                            callers.get(caller),
                            List.of(buckets.get(random.nextInt(kinds))),
                            amounts[caller]))
                    .toList();
            assertThat(backends.runAtOnce(commands))
                    .containsExactlyInAnyOrderElementsOf(backends.runAtOnceInMemory(commands));
        }
    }

    @ParameterizedTest
    @EnumSource
    void onRepeatsOfOneKeyAmongRefunds(Algorithm algorithm) {
        Kind kind = Kind.of(algorithm);
        Bucket rate = Backends.bucket(kind, 20, 20, 1_000_000, 500_000);
        Bucket slower = Backends.bucket(
                kind == Kind.FIXED_WINDOW ? Kind.TOKEN_BUCKET : Kind.FIXED_WINDOW, 40, 40, 5_000_000, 0);
        play(900_000, caller -> {
            if (random.nextInt(12) == 0) {
                return new Command(Op.REFUND, List.of(new Step(caller, rate, 0, false, 5, lastStamp)));
            }
            List<Bucket> buckets = caller.equals(callers.get(0)) ? List.of(rate, slower) : List.of(rate);
            return Command.on(Op.ACQUIRE, caller, buckets, random.nextInt(15) == 0 ? random.nextInt(25) : 3);
        });
    }

    @Test
    void onRunsOfLikeCommandsInAMixedBatch() {
        Bucket window = Backends.bucket(Kind.SLIDING_WINDOW, 9, 9, 7_000_000, 0);
        Bucket ban = Backends.bucket(Kind.BAN, 1, 1, 2_000_000, 0);
        Bucket log = Backends.bucket(Kind.SLIDING_LOG, 7, 7, 3_000_000, 0);
        List<List<Bucket>> rules = List.of(
                List.of(SMALLER_PLAN),
                List.of(SMALLER_PLAN, window),
                List.of(window, ban),
                List.of(log, new InFlightBucket("marks", true), ban),
                List.of(LARGER_PLAN, sharesOf(LARGER_PLAN)),
                List.of(Backends.bucket(Kind.FIXED_WINDOW, 5, 5, 1_000_000, 0)),
                List.of(Backends.bucket(Kind.LEAKY_BUCKET, 4, 4, 1_000_000, 600_000), log));
        playBatches(500_000, () -> {
            List<Command> commands = new ArrayList<>();
            while (commands.size() < 60) {
                List<Bucket> rule = rules.get(random.nextInt(rules.size()));
                boolean shadow = random.nextInt(4) == 0;
                boolean hasSecondRule = !rule.contains(log) && random.nextInt(4) == 0;
                int from = random.nextInt(callers.size() - 10);
                for (Caller caller : callers.subList(from, from + 1 + random.nextInt(10))) {
                    List<Step> steps = new ArrayList<>();
                    rule.forEach(bucket -> steps.add(new Step(caller, bucket, 0, shadow, bucket.amountFor(3), 0)));
                    if (hasSecondRule) {
                        steps.add(new Step(caller, log, 1, false, 2, 0));
                    }
                    commands.add(new Command(Op.ACQUIRE, steps));
                }
            }
            return commands;
        });
    }

    @Test
    void onSlots() {
        play(8_000_000, caller -> {
            int count = 1 + random.nextInt(12);
            Bucket slots = Backends.bucket(Kind.SLOTS, count, count, 0, 0);
            boolean frees = random.nextBoolean();
            return new Command(
                    frees ? Op.REFUND : Op.ACQUIRE,
                    List.of(new Step(caller, slots, 0, false, 1, frees ? recentId() : ++lastSlotId)));
        });
    }

    /** Some are never freed, and some twice. */
    private long recentId() {
        return Math.max(0, lastSlotId - random.nextInt(6));
    }

    @Test
    void onTheSharesOfATokenBucket() {
        play(400_000, caller -> {
            LimitBucket whole = mostlyTheLargerPlan();
            Bucket shares = sharesOf(whole);
            long amount = random.nextInt(60) == 0 ? 100 : random.nextInt(9);
            return Command.on(Op.ACQUIRE, caller, List.of(whole, shares), amount);
        });
    }

    @ParameterizedTest
    @EnumSource(names = "TOKEN_BUCKET", mode = EnumSource.Mode.EXCLUDE)
    void onTheSharesOfAnotherRateAmongRefundsAndLateCharges(Algorithm algorithm) {
        LimitBucket whole = (LimitBucket) Backends.bucket(Kind.of(algorithm), 60, 60, 1_000_000, 500_000);
        List<Op> ops = List.of(Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.REFUND, Op.CHARGE);
        play(200_000, caller -> {
            Op op = ops.get(random.nextInt(ops.size()));
            return Command.on(op, caller, List.of(whole, sharesOf(whole)), random.nextInt(op == Op.ACQUIRE ? 9 : 3));
        });
    }

    @Test
    void onTheSharesOfSlotsThatRefusalsMark() {
        LimitBucket whole = (LimitBucket) Backends.bucket(Kind.SLOTS, 32, 32, 0, 0);
        List<Op> ops = List.of(Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.REFUND, Op.REFUND);
        play(800_000, caller -> {
            Op op = ops.get(random.nextInt(ops.size()));
            long slotId = op == Op.ACQUIRE ? ++lastSlotId : Math.max(0, lastSlotId - random.nextInt(100));
            return new Command(
                    op,
                    Stream.of(whole, sharesOf(whole))
                            .map(bucket -> new Step(caller, bucket, 0, false, 1, slotId))
                            .toList());
        });
    }

    private Bucket sharesOf(LimitBucket whole) {
        int id = random.nextInt(7);
        return FairBucket.beside(whole, new Member(id * -7919, 1 + id % 4, id % 3));
    }

    @Test
    void onATokenBucketWhosePlanChangesWithinABatch() {
        play(400_000, caller -> Command.on(Op.ACQUIRE, caller, List.of(mostlyTheLargerPlan()), 6));
    }

    private LimitBucket mostlyTheLargerPlan() {
        return random.nextInt(7) == 0 ? SMALLER_PLAN : LARGER_PLAN;
    }

    /** On three callers, so that each batch has every key many times. */
    private void play(int maxPauseMicros, Function<Caller, Command> commandOf) {
        playBatches(
                maxPauseMicros,
                () -> random.ints(1 + random.nextInt(40), 0, 3)
                        .mapToObj(callers::get)
                        .map(commandOf)
                        .toList());
    }

    private void playBatches(int maxPauseMicros, Supplier<List<Command>> batches) {
        Set<Reading.Fit> fits = new HashSet<>();
        StatefulRedisConnection<byte[], byte[]> redis = client.connect(ByteArrayCodec.INSTANCE);
        for (int turn = 0; turn < 150; turn++) {
            backends.nowMicros().addAndGet(random.nextInt(maxPauseMicros));
            List<Command> commands = batches.get();
            List<Call> asked = commands.stream().map(Call::new).toList();
            Batch batch = Batch.of(asked, backends.nowMicros()::get);
            Invocation call = batch.invocation();
            batch.complete(redis.sync()
                    .eval(
                            call.script().source(),
                            ScriptOutputType.VALUE,
                            call.keys().toArray(byte[][]::new),
                            call.arguments().toArray(byte[][]::new)));

            List<List<Reading>> expected = backends.runAtOnceInMemory(commands);
            assertThat(asked.stream().map(Call::join)).as("batch %d", turn).containsExactlyElementsOf(expected);
            lastStamp = expected.get(0).get(0).stamp();
            expected.forEach(readings -> fits.add(readings.get(0).fit()));
        }
        assertThat(fits).contains(Reading.Fit.NOW, Reading.Fit.LATER);
    }
}
