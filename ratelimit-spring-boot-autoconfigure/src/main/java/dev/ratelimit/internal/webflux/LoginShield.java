package dev.ratelimit.internal.webflux;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import reactor.core.Disposable;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * Holds back a client's hang-up until its password has been checked. Counting such a request would lock out a browser that
 * leaves a page, and not counting it would give a guesser free tries.
 */
final class LoginShield {
    /** After this time the request is cancelled, and counts as a failed login. */
    private static final Duration MAX_DELAY = Duration.ofMinutes(1);

    private LoginShield() {}

    /** {@code checked} completes when Spring Security has let the request through with a login. */
    @SuppressWarnings("FutureReturnValueIgnored") // It can't fail.
    static Mono<Void> around(Mono<Void> request, ReactiveOrigin origin, CompletableFuture<Boolean> checked) {
        return Mono.create(sink -> {
            AtomicBoolean left = new AtomicBoolean();
            Disposable running = request.doOnTerminate(() -> checked.complete(true))
                    .onErrorComplete(failure -> left.get())
                    .subscribe(null, sink::error, sink::success, Context.of(sink.contextView()));
            sink.onCancel(() -> {
                left.set(true);
                if (!origin.account().countsRejections()
                        || origin.exchange().getResponse().isCommitted()) {
                    checked.complete(true);
                }
                checked.completeOnTimeout(false, MAX_DELAY.toMillis(), TimeUnit.MILLISECONDS)
                        .thenRun(running::dispose);
            });
        });
    }
}
