package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Renews the slots of running work. A verdict whose holder was dropped unclosed is forgotten once it is collected. */
public final class SlotKeeper implements Service {
    private static final Duration INTERVAL = Duration.of(SlotBucket.LIFE_MICROS / 3, ChronoUnit.MICROS);

    private final Set<Verdict> held = Collections.newSetFromMap(Caffeine.newBuilder()
            .weakKeys()
            .executor(Runnable::run)
            .<Verdict, Boolean>build()
            .asMap());
    private final Store store;
    private final Periodic renewer = new Periodic("slots", this::renew);

    public SlotKeeper(Store store) {
        this.store = store;
    }

    @Override
    public void start() {
        renewer.every(INTERVAL);
    }

    void keep(Verdict granted) {
        held.add(granted);
    }

    CompletableFuture<Verdict> release(Verdict granted) {
        return held.remove(granted) ? store.amend(granted, Amendment.RELEASE_SLOTS) : completedFuture(granted);
    }

    /** Renews the slots now, as the background thread does every few seconds. */
    public void renew() {
        held.stream()
                .map(granted -> store.amend(granted, Amendment.RENEW_SLOTS))
                .toList()
                .forEach(CompletableFuture::join);
    }

    @Override
    public void close() {
        renewer.close();
        List.copyOf(held).stream().map(this::release).toList().forEach(CompletableFuture::join);
    }
}
