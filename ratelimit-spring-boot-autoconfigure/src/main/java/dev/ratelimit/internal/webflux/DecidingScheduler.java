package dev.ratelimit.internal.webflux;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.web.method.HandlerMethod;
import reactor.core.CoreSubscriber;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.Scannable;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * Gives a blocking handler its thread only once its annotations have been decided, so that no thread waits.
 *
 * <p>WebFlux has no hook between reading a handler's arguments and calling it. But Reactor's task holds the arguments, and
 * leads to a subscriber whose context has the request. {@code HandlerThreadsTest} fails if that changes.
 *
 * @param own the application's, if it has one
 */
record DecidingScheduler(@Nullable Scheduler own, Origins origins, LimitedMethods methods, MethodEntrance entrance)
        implements Scheduler {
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
        Disposable.Composite steps = Disposables.composite(origin::abandonOffer);
        // The claims are made on a worker's thread too, since a key's expression may block.
        steps.add(threads().schedule(() -> {
            Entry entry = enter(task, origin);
            origin.offer(entry);
            if (steps.isDisposed()) {
                origin.abandonOffer();
            } else if (entry == null || entry.isDecided()) {
                run(task, origin);
            } else {
                entry.whenDecided(() -> {
                    try {
                        steps.add(threads().schedule(() -> run(task, origin)));
                    } catch (RejectedExecutionException full) {
                        origin.abandonOffer();
                        EventLoops.likeCurrent(origin).execute(() -> subscriber.onError(full));
                    }
                });
            }
        }));
        return steps;
    }

    private @Nullable Entry enter(Runnable task, ReactiveOrigin origin) {
        HandlerMethod handler = requireNonNull(origin.blockingHandler);
        Origin before = origins.carry(origin);
        try {
            return methods.blocks(handler.getMethod(), handler.getBeanType())
                            && new DirectFieldAccessor(task).getPropertyValue("value") instanceof Object[] given
                    ? entrance.enter(
                            methods.of(handler.getMethod(), handler.getBeanType()), given, origin, origin.account())
                    : null;
        } catch (RuntimeException thrownAgainByTheCall) {
            return null;
        } finally {
            origins.carry(before);
        }
    }

    private void run(Runnable task, ReactiveOrigin origin) {
        origin.blockingWork = origin.account().keepSlots();
        Origin before = origins.carry(origin);
        try {
            // If the client has just left, the request's slots are gone, so the handler must not run.
            if (!origin.account().hasEnded()) {
                task.run();
            }
        } finally {
            origins.carry(before);
            origin.endBlockingWork();
        }
    }
}
