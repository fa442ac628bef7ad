package dev.ratelimit.internal.stores;

import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Threads;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.engine.Events;
import dev.ratelimit.internal.failure.Breaker;
import dev.ratelimit.internal.failure.GroupedTimeouts;
import dev.ratelimit.internal.failure.LocalFallback;
import dev.ratelimit.internal.failure.StoreProblems;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.origin.EventLoopGrouping;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.shared.Heartbeat;
import dev.ratelimit.internal.shared.HeartbeatStore;
import dev.ratelimit.internal.shared.PartIndex;
import dev.ratelimit.internal.shared.PartIndexStore;
import dev.ratelimit.internal.shared.RememberedRefusals;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.shared.UnnamedApplication;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.function.IntSupplier;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.util.ClassUtils;

/** Builds the parts that every shared store has. */
public record SharedStoreFactory(
        Settings settings,
        LimiterLifecycle lifecycle,
        Threads threads,
        MicroClock clock,
        MemoryBackend memory,
        DataLoss dataLoss,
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

    public MicroClock intervalClock() {
        return applicationClock() == null ? MicroClock.monotonic() : clock;
    }

    /** The settings for a server whose answers requests wait for. */
    ServerSettings server(StoreProblems problems, List<LongConsumer> latencyListeners) {
        LongConsumer latencyNanos = nanos -> latencyListeners.forEach(listener -> listener.accept(nanos));
        return server(
                settings.timeout(),
                "Each rule follows its on-failure policy until it is back.",
                problems,
                latencyNanos,
                events::countOutage);
    }

    public ServerSettings server(
            Duration timeout,
            String consequence,
            StoreProblems problems,
            LongConsumer latencyNanos,
            IntConsumer outages) {
        return new ServerSettings(
                timeout,
                new GroupedTimeouts(timeout, threads.timers()),
                name -> new Breaker(name, consequence, timeout, problems, outages),
                latencyNanos,
                slots::reconnected,
                threads.callbacks()::gather,
                new EventLoopGrouping());
    }

    /**
     * Starts the heartbeat. A node with a fixed {@code ratelimit.instances} sends one too, so that the other nodes
     * count it.
     */
    Heartbeat heartbeat(
            HeartbeatStore heartbeats,
            Supplier<List<String>> liveNodes,
            StoreProblems problems,
            ListableBeanFactory beans) {
        String mainClass = settings.isNamed() ? null : mainClass(beans);
        UnnamedApplication unnamed = mainClass == null ? null : new UnnamedApplication(mainClass, liveNodes);
        Heartbeat heartbeat = lifecycle.run(new Heartbeat(heartbeats, activity.watch(), problems, dataLoss, unnamed));
        if (settings.instances() == null && !heartbeat.hasCounted()) {
            LogFactory.getLog(SharedStoreFactory.class)
                    .info(
                            "This node can't reach its store to count the other nodes. Until it can, on-failure: local divides each limit by "
                                    + heartbeat.nodes()
                                    + ". To give the true number of nodes, set ratelimit.instances.");
        }
        return heartbeat;
    }

    /**
     * The class with {@code @SpringBootApplication}. Unlike the class that has {@code main}, it is the same in a test
     * and in a WAR.
     */
    private static @Nullable String mainClass(ListableBeanFactory beans) {
        return Stream.of(beans.getBeanDefinitionNames())
                .filter(name -> beans.findAnnotationOnBean(name, SpringBootConfiguration.class, false) != null
                        || beans.findAnnotationOnBean(name, EnableAutoConfiguration.class, false) != null)
                .findFirst()
                .map(name -> beans.getType(name, false))
                .map(type -> ClassUtils.getUserClass(type).getName())
                .orElse(null);
    }

    IntSupplier instances(Heartbeat heartbeat) {
        Integer fixed = settings.instances();
        return fixed == null ? heartbeat::nodes : () -> fixed;
    }

    SharedStore store(Backend backend, PartIndexStore index, Verdict.Source source, IntSupplier instances) {
        return new SharedStore(
                backend,
                new RememberedRefusals(intervalClock(), settings.typed().rememberRefusals()),
                new LocalFallback(memory, clock, intervalClock(), instances, slots),
                slots,
                lifecycle.run(new PartIndex(index, settings.namespace(), dataLoss.warnings())),
                source);
    }
}
