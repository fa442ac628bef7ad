package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.origin.Origins;
import org.reactivestreams.Subscription;
import reactor.core.CoreSubscriber;
import reactor.core.publisher.Hooks;
import reactor.core.publisher.Mono;
import reactor.core.publisher.MonoOperator;
import reactor.core.publisher.Operators;
import reactor.util.context.Context;

/**
 * Subscribes to the rest of the filter chain. It puts the request's origin in the Reactor context, and reports the
 * request's end to the origin before the server hears of it.
 */
final class WatchedRequest implements CoreSubscriber<Void>, Subscription {
    private final CoreSubscriber<? super Void> server;
    private final ReactiveOrigin origin;
    private final Context context;
    private Subscription chain = Operators.emptySubscription();

    private WatchedRequest(CoreSubscriber<? super Void> server, ReactiveOrigin origin, String originKey) {
        this.server = server;
        this.origin = origin;
        this.context = server.currentContext().put(originKey, new Origins.Handover(origin, origin));
    }

    static Mono<Void> of(Mono<Void> chain, ReactiveOrigin origin, String originKey) {
        // Only Reactor's own operator restores a context's values to threads.
        return new MonoOperator<Void, Void>(
                Hooks.isAutomaticContextPropagationEnabled() ? chain.contextWrite(same -> same) : chain) {
            @Override
            public void subscribe(CoreSubscriber<? super Void> server) {
                source.subscribe(new WatchedRequest(server, origin, originKey));
            }
        };
    }

    @Override
    public Context currentContext() {
        return context;
    }

    @Override
    public void onSubscribe(Subscription subscription) {
        chain = subscription;
        server.onSubscribe(this);
    }

    @Override
    public void request(long values) {
        chain.request(values);
    }

    @Override
    public void cancel() {
        origin.hungUp();
        chain.cancel();
    }

    @Override
    public void onNext(Void nothing) {}

    @Override
    public void onError(Throwable failure) {
        origin.end();
        server.onError(failure);
    }

    @Override
    public void onComplete() {
        origin.end();
        server.onComplete();
    }
}
