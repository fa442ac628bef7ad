package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.Admissions;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.lang.reflect.Method;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodParameter;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.ReactiveAdapterRegistry;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;
import reactor.util.context.ContextView;

/**
 * One call of a method whose work begins with a subscription. Each subscription is decided by itself, and only then does
 * the method's body run. Spring's proxy presents a function that suspends as a publisher too.
 */
record LimitedStreams(
        LimitingInterceptor interceptor, LimitedMethod method, ProxyMethodInvocation invocation, Origin originOfCall) {
    private static final ReactiveAdapterRegistry ADAPTERS = ReactiveAdapterRegistry.getSharedInstance();

    /** Null unless the method's work waits for a subscriber, and can be replaced by a stream of ours. */
    static @Nullable ReactiveAdapter adapterOfResult(Method method) {
        Class<?> declared = new MethodParameter(method, -1).getParameterType();
        if (KotlinDetector.isSuspendingFunction(method)) {
            boolean many = declared.getName().equals("kotlinx.coroutines.flow.Flow")
                    || declared == Flux.class
                    || declared == Publisher.class;
            return ADAPTERS.getAdapter(many ? Flux.class : Mono.class);
        }
        ReactiveAdapter adapter = lazyAdapterOf(declared);
        return adapter != null && adapter.getReactiveType().equals(declared) ? adapter : null;
    }

    private static @Nullable ReactiveAdapter lazyAdapterOf(Class<?> type) {
        ReactiveAdapter adapter = ADAPTERS.getAdapter(type);
        if (adapter == null || !adapter.getDescriptor().isDeferred()) {
            return null;
        }
        return adapter.getReactiveType().getName().startsWith("kotlinx.coroutines.")
                ? KotlinAdapters.replacing(adapter)
                : adapter;
    }

    Object deferred() {
        ReactiveAdapter adapter = requireNonNull(method.stream());
        return adapter.fromPublisher(
                adapter.isMultiValue()
                        ? Flux.deferContextual(this::subscribe)
                        // Unlike from, this lets the work complete rather than cancel it after its value.
                        : Mono.deferContextual(context -> Mono.fromDirect(subscribe(context))));
    }

    private Flux<Object> subscribe(ContextView context) {
        Origins origins = interceptor.origins();
        MethodEntrance entrance = interceptor.entrance();
        Origin here = origins.current();
        Origins.Handover handed = context.getOrDefault(origins.key(), null);
        Origin origin = handed != null && Origins.isRequest(handed.detached())
                ? handed.detached()
                : Origins.isRequest(here) ? origins.detach() : originOfCall;
        Account account = origin.account();
        Pacer pacer = context.getOrDefault(Pacer.class, Pacer.of(method, origin, account));
        if (pacer != null && method.isPaced()) {
            return new PacedStream(entrance, method, origin, account, pacer)
                    .of(invocation.getArguments(), entry -> run(entry, origin, account))
                    .contextWrite(Context.of(origins.key(), new Origins.Handover(origin, origin)));
        }
        // On a servlet request's thread the decision is awaited in place, so that the body still finds that thread's
        // login and transaction.
        boolean onRequestThread =
                Origins.isRequest(here) && !here.isDetached() && here.account().equals(account);
        Origin running = onRequestThread ? here : origin;
        Mono<Entry> decided = onRequestThread
                ? Mono.just(entrance.await(method, invocation.getArguments(), here, account))
                : Admissions.of(
                        origin,
                        () -> entrance.sourcesOf(method),
                        entrance.mayBlock(method),
                        () -> entrance.enter(method, invocation.getArguments(), origin, account));
        return decided.flatMapMany(entry -> run(entry, running, account))
                .contextWrite(Context.of(origins.key(), new Origins.Handover(origin, origin)));
    }

    private Publisher<Object> run(Entry entry, Origin origin, Account account) {
        Fallback fallback = MethodEntrance.admit(method, entry, origin, account);
        LimitedCall call = new LimitedCall(invocation, method, origin, account, entry, interceptor);
        Origin before = interceptor.origins().carry(origin.isDetached() ? origin : null);
        try {
            return fallback != null
                    ? publisherOf(fallback.run(invocation, entry))
                    : follow(publisherOf(invocation.invocableClone().proceed()), requireNonNull(method.stream()), call);
        } catch (Throwable e) {
            if (fallback == null) {
                call.failed(e);
            }
            return Flux.error(e);
        } finally {
            interceptor.origins().carry(before);
        }
    }

    /** The fallback of a function that suspends may return a plain value, and so may advice such as a cache. */
    private static Publisher<Object> publisherOf(@Nullable Object result) {
        ReactiveAdapter own = result == null ? null : lazyAdapterOf(result.getClass());
        return own == null ? Mono.justOrEmpty(result) : own.toPublisher(result);
    }

    /** For a stream that a method returned under another type, as in a response. Null if the result is none. */
    static @Nullable Object following(Object result, LimitedCall call) {
        ReactiveAdapter adapter = lazyAdapterOf(result.getClass());
        return adapter == null ? null : adapter.fromPublisher(follow(adapter.toPublisher(result), adapter, call));
    }

    /** The call ends before the subscriber hears of it, so that a retry finds its slot free. */
    private static Publisher<Object> follow(Publisher<Object> work, ReactiveAdapter adapter, LimitedCall call) {
        if (!call.hasConsequences()) {
            call.endUnfollowed();
            return work;
        }
        if (!adapter.isMultiValue()) {
            AtomicBoolean hasValue = new AtomicBoolean();
            return Mono.from(work)
                    .doOnSubscribe(subscription -> call.began())
                    .map(value -> {
                        hasValue.set(true);
                        return requireNonNull(call.returned(value, value.getClass()));
                    })
                    .switchIfEmpty(Mono.fromRunnable(() -> call.returned(null, Object.class)))
                    .doOnError(call::failed)
                    .doOnCancel(() -> {
                        if (!hasValue.get()) {
                            call.cutShort(null);
                        }
                    });
        }
        SentElements elements = call.streams();
        return Flux.from(work)
                .doOnSubscribe(subscription -> call.began())
                .doOnRequest(elements::requested)
                .doOnNext(elements::produced)
                .doOnComplete(() -> call.streamCompleted(elements.atCompletion()))
                .doOnError(failure -> call.streamFailed(elements.atError(), failure))
                .doOnCancel(() -> call.cutShort(elements.soFar()));
    }
}
