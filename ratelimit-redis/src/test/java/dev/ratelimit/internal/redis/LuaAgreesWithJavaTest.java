package dev.ratelimit.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.contract.ReadingsContract;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.testing.Backends;
import dev.ratelimit.testing.DirectRedis;
import java.util.List;
import java.util.Random;
import java.util.UUID;
import org.junit.jupiter.api.Test;

class LuaAgreesWithJavaTest extends ReadingsContract {
    LuaAgreesWithJavaTest() {
        super(DirectRedis.SHARED);
    }

    @Test
    void onBatchesOfEqualAndUnequalCommands() {
        Random random = new Random(1);
        List<Bucket> buckets = List.of(
                Backends.bucket(Kind.TOKEN_BUCKET, 70, 300, 1_000_000, 0),
                Backends.bucket(Kind.FIXED_WINDOW, 200, 200, 1_000_000, 0));
        List<String> callers =
                List.of(UUID.randomUUID().toString(), UUID.randomUUID().toString());
        try (Backends backends = new Backends(DirectRedis.SHARED)) {
            for (int burst = 0; burst < 60; burst++) {
                backends.nowMicros().addAndGet(random.nextInt(3_000_000));
                // Batches may overtake each other, so a caller's commands all cost the same.
                int[] amounts = {random.nextInt(4), random.nextInt(8)};
                int kinds = 1 + random.nextInt(2);
                List<Command> commands = random.ints(400, 0, 2)
                        .mapToObj(caller -> Command.on(
                                Op.ACQUIRE,
                                Caller.named(callers.get(caller)),
                                List.of(buckets.get(random.nextInt(kinds))),
                                amounts[caller]))
                        .toList();
                assertThat(backends.runAtOnce(commands))
                        .containsExactlyInAnyOrderElementsOf(backends.runAtOnceInMemory(commands));
            }
        }
    }
}
