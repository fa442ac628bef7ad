package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.engine.Events;
import dev.ratelimit.internal.failure.Backstop;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.CohortTimeouts;
import dev.ratelimit.internal.failure.Diagnosis;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.origin.LoopBursts;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.Leases;
import dev.ratelimit.internal.shared.Pulse;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Losses;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntConsumer;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import org.jspecify.annotations.Nullable;

/** Builds the parts that every shared store has. */
record SharedStorage(
        Settings settings,
        LimiterLifecycle lifecycle,
        EngineConfiguration.Threads threads,
        MicroClock clock,
        MemoryBackend memory,
        Losses losses,
        Activity activity,
        Events events,
        SharedSlots slots) {

    /** Null if limits run on the server's clock. */
    @Nullable
    MicroClock applicationClock() {
        return settings.typed().redis().usesApplicationClock() ? clock : null;
    }

    MicroClock storeClock() {
        return applicationClock() == null ? MicroClock.of(Clock.systemUTC()) : clock;
    }

    MicroClock intervalClock() {
        return applicationClock() == null ? MicroClock.monotonic() : clock;
    }

    /** For a server that requests wait for. */
    ServerSettings server(Diagnosis diagnosis, List<LongConsumer> latencyListeners) {
        LongConsumer latencyNanos = nanos -> latencyListeners.forEach(listener -> listener.accept(nanos));
        return server(
                settings.timeout(),
                "Each rule follows its on-failure policy until it is back.",
                diagnosis,
                latencyNanos,
                events::countOutage);
    }

    ServerSettings server(
            Duration timeout, String consequence, Diagnosis diagnosis, LongConsumer latencyNanos, IntConsumer outages) {
        return new ServerSettings(
                timeout,
                new CohortTimeouts(timeout, threads.timers()),
                name -> new Breaker(name, consequence, timeout, diagnosis, outages),
                latencyNanos,
                slots::reconnected,
                threads.callbacks()::gather,
                new LoopBursts());
    }

    /** A node with a fixed number still beats, so that those without one count it. */
    Heartbeat heartbeat(Pulse pulse, Diagnosis diagnosis) {
        return lifecycle.run(new Heartbeat(pulse, activity.watch(), diagnosis, losses));
    }

    IntSupplier instances(Heartbeat heartbeat) {
        Integer fixed = settings.instances();
        return fixed == null ? heartbeat::nodes : () -> fixed;
    }

    /** {@code regionShare} as for {@link Backstop}. */
    SharedStore store(
            Backend backend,
            Verdict.Source source,
            IntSupplier instances,
            BiFunction<String, LimitBucket, LimitBucket> regionShare) {
        return new SharedStore(
                backend,
                new RememberedRefusals(intervalClock(), settings.typed().rememberRefusals()),
                new Backstop(memory, clock, intervalClock(), instances, slots, regionShare),
                slots,
                source);
    }

    Leases leases(SharedStore store, IntSupplier instances) {
        return lifecycle.run(new Leases(store, intervalClock(), instances));
    }
}
