package dev.ratelimit.contract;

import dev.ratelimit.internal.failure.LoggingBreaker;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.redis.RedisBackend;
import dev.ratelimit.internal.redis.RedisBackends;
import dev.ratelimit.internal.redis.RedisSettings;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.Duration;
import java.time.ZoneId;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** Both backends on one test clock, for tests below the engine. */
final class Backends implements AutoCloseable {
    private static final Duration TIMEOUT = Duration.ofSeconds(20);

    private final AtomicLong nowMicros = new AtomicLong();
    private final MemoryBackend memory = new MemoryBackend(nowMicros::get, MemoryBackend.DEFAULT_CAPACITY);
    private final RedisBackend redis = RedisBackends.fromUrl(
                    SharedRedis.URL,
                    "Redis",
                    new RedisSettings(
                            TIMEOUT, nowMicros::get, server -> new LoggingBreaker(server, "", TIMEOUT), nanos -> {}))
            .awaitFirstAttempt();

    Backends() {
        nowMicros.set(TestClock.START.toEpochMilli() * 1000);
    }

    AtomicLong nowMicros() {
        return nowMicros;
    }

    List<Reading> run(StoreKind store, Command command) {
        return runAtOnce(store, List.of(command)).get(0);
    }

    List<List<Reading>> runAtOnce(StoreKind store, List<Command> commands) {
        Backend backend = store == StoreKind.MEMORY ? memory : redis;
        return commands.stream().map(backend::submit).toList().stream()
                .map(CompletableFuture::join)
                .toList();
    }

    static Meter meter(Meter.Kind kind, long count, long burst, long periodMicros, long maxWaitMicros) {
        return new Meter(
                kind.name(),
                "policy",
                kind,
                new Limit(count, burst, periodMicros, 0),
                maxWaitMicros,
                ZoneId.of("America/New_York"),
                null);
    }

    @Override
    public void close() {
        redis.close();
    }
}
