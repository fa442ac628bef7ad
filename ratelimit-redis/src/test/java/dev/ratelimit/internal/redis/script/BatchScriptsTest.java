package dev.ratelimit.internal.redis.script;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.FairBucket;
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
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The scripts answer each batch as the Java does. A lean one and the general one take turns on the same keys. */
class BatchScriptsTest {
    private static final LimitBucket SMALLER_PLAN =
            (LimitBucket) Backends.bucket(Kind.TOKEN_BUCKET, 10, 20, 1_000_000, 0);
    private static final LimitBucket LARGER_PLAN =
            (LimitBucket) Backends.bucket(Kind.TOKEN_BUCKET, 70, 90, 1_000_000, 0);

    private final Random random = new Random(1);
    private final List<String> callers =
            Stream.generate(() -> UUID.randomUUID().toString()).limit(3).toList();
    private long lastSlotId;
    private int turn;

    @AutoClose
    private final Backends backends = new Backends(DirectRedis.SHARED);

    @AutoClose
    private final RedisClient client = RedisClient.create(SharedRedis.URL);

    @Test
    void onSlots() {
        play(2, 8_000_000, caller -> {
            int count = 1 + random.nextInt(12);
            Bucket slots = Backends.bucket(Kind.SLOTS, count, count, 0, 0);
            boolean frees = random.nextBoolean();
            return new Command(
                    frees ? Op.REFUND : Op.ACQUIRE,
                    List.of(new Step(Caller.named(caller), slots, 0, false, 1, frees ? recentId() : ++lastSlotId)));
        });
    }

    /** Some are never freed, and some twice. */
    private long recentId() {
        return Math.max(0, lastSlotId - random.nextInt(6));
    }

    @Test
    void onTheSharesOfATokenBucket() {
        play(2, 400_000, caller -> {
            LimitBucket whole = mostlyTheLargerPlan();
            Bucket shares = sharesOf(whole);
            long amount = random.nextInt(60) == 0 ? 100 : random.nextInt(9);
            return Command.on(Op.ACQUIRE, Caller.named(caller), List.of(whole, shares), amount);
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"FIXED_WINDOW", "SLIDING_WINDOW", "SLIDING_LOG", "LEAKY_BUCKET"})
    void onTheSharesOfAnotherRateAmongRefundsAndLateCharges(Kind kind) {
        LimitBucket whole = (LimitBucket) Backends.bucket(kind, 60, 60, 1_000_000, 500_000);
        List<Op> ops = List.of(Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.REFUND, Op.CHARGE);
        play(1, 200_000, caller -> {
            Op op = ops.get(random.nextInt(ops.size()));
            return Command.on(
                    op,
                    Caller.named(caller),
                    List.of(whole, sharesOf(whole)),
                    random.nextInt(op == Op.ACQUIRE ? 9 : 3));
        });
    }

    @Test
    void onTheSharesOfSlotsThatRefusalsMark() {
        LimitBucket whole = (LimitBucket) Backends.bucket(Kind.SLOTS, 32, 32, 0, 0);
        List<Op> ops = List.of(Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.ACQUIRE, Op.REFUND, Op.REFUND);
        play(1, 800_000, caller -> {
            Op op = ops.get(random.nextInt(ops.size()));
            long slotId = op == Op.ACQUIRE ? ++lastSlotId : Math.max(0, lastSlotId - random.nextInt(100));
            return new Command(
                    op,
                    Stream.of(whole, sharesOf(whole))
                            .map(bucket -> new Step(Caller.named(caller), bucket, 0, false, 1, slotId))
                            .toList());
        });
    }

    private Bucket sharesOf(LimitBucket whole) {
        int id = random.nextInt(7);
        return FairBucket.beside(whole, new Member(id * -7919, 1 + id % 4, id % 3));
    }

    @Test
    void onATokenBucketWhosePlanChangesWithinABatch() {
        // The lean script serves equal commands together, so in each batch a caller's smaller plan comes first.
        Map<String, Integer> lastTurns = new HashMap<>();
        play(2, 400_000, caller -> {
            boolean isFirst = !Objects.equals(lastTurns.put(caller, turn), turn);
            return Command.on(Op.ACQUIRE, Caller.named(caller), List.of(isFirst ? SMALLER_PLAN : LARGER_PLAN), 6);
        });
    }

    private LimitBucket mostlyTheLargerPlan() {
        return random.nextInt(7) == 0 ? SMALLER_PLAN : LARGER_PLAN;
    }

    private void play(int scriptCount, int maxPauseMicros, Function<String, Command> commandOf) {
        Bucket window = Backends.bucket(Kind.FIXED_WINDOW, 5, 5, 1_000_000, 0);
        Set<Script> scripts = new HashSet<>();
        Set<Reading.Fit> fits = new HashSet<>();
        StatefulRedisConnection<byte[], byte[]> redis = client.connect(ByteArrayCodec.INSTANCE);
        for (turn = 0; turn < 150; turn++) {
            backends.nowMicros().addAndGet(random.nextInt(maxPauseMicros));
            List<Command> commands = new ArrayList<>(random.ints(1 + random.nextInt(40), 0, callers.size())
                    .mapToObj(callers::get)
                    .map(commandOf)
                    .toList());
            if (random.nextInt(3) == 0) {
                commands.add(Command.on(Op.ACQUIRE, Caller.named(callers.get(0)), List.of(window), 1));
            }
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
            scripts.add(call.script());
            expected.forEach(readings -> fits.add(readings.get(0).fit()));
        }
        assertThat(scripts).hasSize(scriptCount);
        assertThat(fits).contains(Reading.Fit.NOW, Reading.Fit.LATER);
    }
}
