package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.context.ApplicationContext;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import reactor.core.CoreSubscriber;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.Scannable;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * Runs handlers that return plain values off the event loop, on the application's executor if it has one, by a copy of
 * WebFlux's adapter. An annotated one is given its thread only once it has been decided, so that no thread waits.
 *
 * <p>WebFlux has no hook between reading a handler's arguments and calling it. So this reads private fields of Spring's
 * and Reactor's, and {@code StacksTest} fails if they change.
 */
public final class BlockingHandlers {
    /** Decides the annotations of a handler that is about to be called. */
    @FunctionalInterface
    public interface Annotations {
        Entry enter(HandlerMethod handler, @Nullable Object[] arguments, Origin origin);
    }

    private record Copy(HandlerAdapter adapter, Predicate<HandlerMethod> blocksAnyway) {}

    private final ApplicationContext context;
    private final Origins origins;
    private final Predicate<HandlerMethod> isAnnotated;
    private final Annotations annotations;
    private final Map<HandlerAdapter, Copy> copies = new ConcurrentHashMap<>();

    /** {@code isAnnotated} tells the annotated handlers that return plain values. */
    public BlockingHandlers(
            ApplicationContext context,
            Origins origins,
            Predicate<HandlerMethod> isAnnotated,
            Annotations annotations) {
        this.context = context;
        this.origins = origins;
        this.isAnnotated = isAnnotated;
        this.annotations = annotations;
    }

    /** Makes the copy ahead of the first request, since that reads classes. */
    @SuppressWarnings("unchecked") // That is the field's type.
    void prepare(HandlerAdapter adapter) {
        if (!(adapter instanceof RequestMappingHandlerAdapter usual)) {
            return;
        }
        DirectFieldAccessor settings = new DirectFieldAccessor(usual);
        Scheduler own = (Scheduler) settings.getPropertyValue("scheduler");
        Object blocks = own == null ? null : settings.getPropertyValue("blockingMethodPredicate");
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        copy.setMessageReaders(usual.getMessageReaders());
        copy.setWebBindingInitializer(usual.getWebBindingInitializer());
        copy.setArgumentResolverConfigurer(usual.getArgumentResolverConfigurer());
        copy.setContentTypeResolver(usual.getContentTypeResolver());
        copy.setReactiveAdapterRegistry(usual.getReactiveAdapterRegistry());
        // The setter takes only an executor, which is not shown whose task it runs.
        new DirectFieldAccessor(copy).setPropertyValue("scheduler", new Deciding(own));
        Predicate<HandlerMethod> blocksAnyway = blocks == null ? handler -> false : (Predicate<HandlerMethod>) blocks;
        copy.setBlockingMethodPredicate(isAnnotated.or(blocksAnyway));
        copy.setApplicationContext(context);
        try {
            copy.afterPropertiesSet();
        } catch (Exception e) {
            throw new IllegalStateException("WebFlux's handler adapter could not be copied", e);
        }
        copies.put(usual, new Copy(copy, blocksAnyway));
    }

    /** A handler that the application itself runs on a thread is taken only if it has slots to keep. */
    HandlerAdapter adapterFor(HandlerMethod handler, boolean isLimited, HandlerAdapter usual, ReactiveOrigin origin) {
        Copy copy = isLimited || origin.account().holdsSlots() ? copies.get(usual) : null;
        if (copy == null || !(isAnnotated.test(handler) || copy.blocksAnyway().test(handler))) {
            return usual;
        }
        origin.blockingHandler = handler;
        return copy.adapter();
    }

    /** Reactor's task holds the handler's arguments, and leads to its subscriber, whose context has the request. */
    private final class Deciding implements Scheduler {
        private final @Nullable Scheduler own;

        Deciding(@Nullable Scheduler own) {
            this.own = own;
        }

        private Scheduler threads() {
            return own == null ? Schedulers.boundedElastic() : own;
        }

        @Override
        public Scheduler.Worker createWorker() {
            return threads().createWorker();
        }

        @Override
        public Disposable schedule(Runnable task) {
            if (!(Scannable.from(task).scanUnsafe(Scannable.Attr.ACTUAL) instanceof CoreSubscriber<?> subscriber
                    && subscriber.currentContext().getOrDefault(origins.key(), null) instanceof Origins.Handover handed
                    && handed.detached() instanceof ReactiveOrigin origin)) {
                return threads().schedule(task);
            }
            Disposable.Composite steps = Disposables.composite();
            // On a thread too, since a key's expression may block.
            steps.add(threads().schedule(() -> {
                Entry entry = carrying(origin, () -> enter(task, origin));
                origin.offer(entry);
                Disposable unclaimed = () -> Optional.ofNullable(entry)
                        .map(made -> origin.takeEntry(made.entrance))
                        .ifPresent(Entry::abandon);
                if (!steps.add(unclaimed)) {
                    unclaimed.dispose();
                } else if (entry == null || entry.isDecided()) {
                    run(task, origin, unclaimed);
                } else {
                    entry.whenDecided(() -> {
                        try {
                            steps.add(threads().schedule(() -> run(task, origin, unclaimed)));
                        } catch (RejectedExecutionException full) {
                            unclaimed.dispose();
                            EventLoops.likeCurrent(origin).execute(() -> subscriber.onError(full));
                        }
                    });
                }
            }));
            return steps;
        }

        private @Nullable Entry enter(Runnable task, ReactiveOrigin origin) {
            HandlerMethod handler = origin.blockingHandler;
            try {
                return handler != null
                                && isAnnotated.test(handler)
                                && new DirectFieldAccessor(task).getPropertyValue("value") instanceof Object[] arguments
                        ? annotations.enter(handler, arguments, origin)
                        : null;
            } catch (RuntimeException thrownAgainByTheCall) {
                return null;
            }
        }

        private void run(Runnable task, ReactiveOrigin origin, Disposable unclaimed) {
            origin.blockingWork = origin.account().keepSlots();
            try {
                carrying(origin, () -> {
                    // If its client has just left, its slots are gone.
                    if (!origin.account().hasEnded()) {
                        task.run();
                    }
                    return null;
                });
            } finally {
                // Advice in front of ours may have refused the call.
                unclaimed.dispose();
                origin.endBlockingWork();
            }
        }

        private @Nullable Entry carrying(Origin origin, Supplier<@Nullable Entry> work) {
            Origin before = origins.carry(origin);
            try {
                return work.get();
            } finally {
                origins.carry(before);
            }
        }
    }
}
