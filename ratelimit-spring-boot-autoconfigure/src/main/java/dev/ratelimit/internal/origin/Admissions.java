package dev.ratelimit.internal.origin;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.supplyAsync;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import reactor.core.publisher.Mono;

/** Waits for an entry's decision in Reactor's way. */
public final class Admissions {
    private Admissions() {}

    /**
     * Gives the decided entry, on the kind of thread that calls this and never on the one that reads the store. A
     * subscriber who cancels before then gives up their turn, and gets back whatever was taken.
     *
     * @param mayBlock whether entering calls code of the application's that may block
     */
    public static Mono<Entry> of(
            Origin origin, Supplier<Collection<KeySource>> sources, boolean mayBlock, Supplier<Entry> enter) {
        Executor reader = EventLoops.readerOf(origin, sources, mayBlock);
        try {
            Entry entry = reader == null ? enter.get() : null;
            if (entry != null && entry.isDecided() && entry.fault() == null) {
                return Mono.just(entry);
            }
            Executor resume = EventLoops.likeCurrent(origin);
            return await(reader == null ? completedFuture(requireNonNull(entry)) : supplyAsync(enter, reader), resume);
        } catch (RuntimeException e) {
            return Mono.error(e);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The sink takes both outcomes.
    private static Mono<Entry> await(CompletableFuture<Entry> entering, Executor resume) {
        AtomicBoolean taken = new AtomicBoolean();
        return Mono.<Entry>create(sink -> entering.whenComplete((entry, failure) -> {
                    if (failure != null) {
                        resume.execute(() -> sink.error(Objects.requireNonNullElse(failure.getCause(), failure)));
                    } else {
                        entry.whenDecided(() -> resume.execute(() -> Optional.ofNullable(entry.fault())
                                .ifPresentOrElse(sink::error, () -> sink.success(entry))));
                    }
                }))
                .filter(entry -> taken.compareAndSet(false, true))
                .doOnCancel(() -> {
                    if (taken.compareAndSet(false, true)) {
                        entering.thenAccept(Entry::abandon);
                    }
                });
    }
}
