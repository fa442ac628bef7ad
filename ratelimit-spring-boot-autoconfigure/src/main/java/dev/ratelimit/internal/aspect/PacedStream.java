package dev.ratelimit.internal.aspect;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.Origin;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;
import reactor.util.context.Context;
import reactor.util.retry.Retry;

/** Paces a stream that a listener subscribes to or returns. Once the consumer's thread can wait no longer, it waits on a timer. */
record PacedStream(MethodEntrance entrance, LimitedMethod method, Origin origin, Account account, Pacer listener) {

    /** Spring Kafka subscribes to a listener's Mono on the consumer's thread. A service that it calls later, on another, must wait too. */
    static void followSubscriptions() {
        Hooks.onLastOperator(PacedStream.class.getName(), stream -> {
            Pacer pacer = Pacer.current();
            return pacer != null && pacer.isAsync() && stream instanceof Mono<Object> mono
                    ? mono.contextWrite(Context.of(Pacer.class, pacer))
                    : stream;
        });
    }

    Flux<Object> of(@Nullable Object[] arguments, Function<Entry, Publisher<Object>> body) {
        if (!listener.isAsync()) {
            return Mono.fromCallable(() -> await(listener, arguments)).flatMapMany(body);
        }
        // Only the consumer's thread is held, which keeps records in order for as long as that is safe.
        Pacer own = new Pacer(
                listener.running(),
                () -> listener.isCurrent() ? listener.timeUsed().getAsDouble() : 1,
                true,
                true,
                new Prepayment());
        Mono<Entry> attempt = Mono.fromCallable(() -> await(own, arguments));
        return Mono.defer(() -> listener.isCurrent() ? attempt : attempt.subscribeOn(Schedulers.boundedElastic()))
                .retryWhen(later(own))
                .flatMapMany(body);
    }

    private Entry await(Pacer pacer, @Nullable Object[] arguments) {
        return new PacedCall(entrance, method, origin, account, pacer).await(arguments);
    }

    static Retry later(Pacer pacer) {
        return Retry.from(signals -> signals.concatMap(signal -> whenToRetry(signal.failure(), pacer)));
    }

    /** After a stop it never comes, so the record stays unacknowledged and is delivered again. */
    static Mono<Long> whenToRetry(Throwable failure, Pacer pacer) {
        Decision refusal = Pacer.refusalIn(failure);
        if (refusal == null) {
            return Mono.error(failure);
        }
        return Mono.delay(Pacer.delayAfter(refusal), Schedulers.boundedElastic())
                .filter(tick -> pacer.running().getAsBoolean())
                .switchIfEmpty(Mono.fromRunnable(pacer.prepayment()::refund).then(Mono.never()));
    }
}
