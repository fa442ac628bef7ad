package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Entry;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import reactor.core.publisher.Mono;

/** Waits for an entry's decision in Reactor's way. */
public final class Admissions {

    private Admissions() {}

    /**
     * Gives the decided entry, on the kind of thread that calls this and never on the one that reads Redis. A subscriber
     * who cancels before then gives up their turn, and gets back whatever was taken.
     */
    @SuppressWarnings("FutureReturnValueIgnored") // The sink takes both outcomes.
    public static Mono<Entry> of(CompletableFuture<Entry> entering, Origin origin) {
        CompletableFuture<Entry> decided = entering.thenCompose(Entry::decided);
        if (decided.isDone() && !decided.isCompletedExceptionally()) {
            return Mono.just(decided.join());
        }
        Executor resume = decided.isDone() ? Runnable::run : EventLoops.likeCurrent(origin);
        AtomicBoolean taken = new AtomicBoolean();
        return Mono.<Entry>create(sink -> decided.whenCompleteAsync(
                        (entry, failure) -> {
                            if (failure == null) {
                                sink.success(entry);
                            } else {
                                sink.error(
                                        failure instanceof CompletionException && failure.getCause() != null
                                                ? failure.getCause()
                                                : failure);
                            }
                        },
                        resume))
                .filter(entry -> taken.compareAndSet(false, true))
                .doOnCancel(() -> {
                    if (taken.compareAndSet(false, true)) {
                        entering.thenAccept(Entry::stopWaiting);
                        decided.thenAccept(Entry::abandoned);
                    }
                });
    }
}
