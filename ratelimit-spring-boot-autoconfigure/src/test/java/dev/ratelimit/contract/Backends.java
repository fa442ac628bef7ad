package dev.ratelimit.contract;

import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.postgres.Address;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.PostgresServer;
import dev.ratelimit.internal.postgres.Schema;
import dev.ratelimit.internal.redis.transport.RedisBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.DirectRedis;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** The backends on one test clock, for tests below the engine. */
final class Backends implements AutoCloseable {

    private final AtomicLong nowMicros = new AtomicLong();
    private final MemoryBackend memory = new MemoryBackend(nowMicros::get, MemoryBackend.DEFAULT_CAPACITY);
    private final RedisBackend redis = DirectRedis.connect(SharedRedis.URL, nowMicros::get);

    private @Nullable PostgresServer postgres;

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
        Backend backend = switch (store) {
            case MEMORY -> memory;
            case REDIS -> redis;
            case POSTGRES -> postgres();
        };
        return commands.stream().map(backend::submit).toList().stream()
                .map(CompletableFuture::join)
                .toList();
    }

    private PostgresServer postgres() {
        if (postgres == null) {
            ServerSettings settings = DirectRedis.serverSettings();
            Database database = new Database(
                    () -> Address.ofJdbc(SharedPostgres.SQL.url(), Map.of()),
                    Schema.of(null, true),
                    settings.timeout());
            postgres = new PostgresServer(database, settings, nowMicros::get, new Warnings());
            postgres.start();
            postgres.firstAttempt().join();
        }
        return postgres;
    }

    static Bucket bucket(Bucket.Kind kind, long count, long burst, long periodMicros, long maxWaitMicros) {
        if (kind == Bucket.Kind.BAN) {
            return new BanBucket(kind.name(), periodMicros);
        }
        return LimitBucket.of(
                kind.name(),
                "policy",
                kind,
                new Limit(count, burst, periodMicros, 0),
                maxWaitMicros,
                ZoneId.of("America/New_York"));
    }

    @Override
    public void close() {
        redis.close();
        if (postgres != null) {
            postgres.close();
        }
    }
}
