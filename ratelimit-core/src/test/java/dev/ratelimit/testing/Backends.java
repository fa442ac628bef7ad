package dev.ratelimit.testing;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import java.time.ZoneId;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;

/** The backend under test and the one in memory, which is the reference, on one test clock. */
public final class Backends implements AutoCloseable {
    private final AtomicLong nowMicros = new AtomicLong(TestClock.START.toEpochMilli() * 1000);
    private final Backend memory = DirectStore.MEMORY.opener().apply(nowMicros::get);
    private final Backend tested;

    public Backends(DirectStore store) {
        this.tested = store.opener().apply(nowMicros::get);
    }

    public AtomicLong nowMicros() {
        return nowMicros;
    }

    public List<Reading> run(Command command) {
        return tested.submit(command).join();
    }

    public List<Reading> runInMemory(Command command) {
        return memory.submit(command).join();
    }

    public List<List<Reading>> runAtOnce(List<Command> commands) {
        return runAtOnce(tested, commands);
    }

    public List<List<Reading>> runAtOnceInMemory(List<Command> commands) {
        return runAtOnce(memory, commands);
    }

    private static List<List<Reading>> runAtOnce(Backend backend, List<Command> commands) {
        return commands.stream().map(backend::submit).toList().stream()
                .map(CompletableFuture::join)
                .toList();
    }

    public static Bucket bucket(Bucket.Kind kind, long count, long burst, long periodMicros, long maxWaitMicros) {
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
        DirectStore.close(tested);
    }
}
