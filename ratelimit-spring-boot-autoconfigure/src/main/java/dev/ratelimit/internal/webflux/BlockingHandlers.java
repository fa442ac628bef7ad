package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.context.ApplicationContext;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import reactor.core.CoreSubscriber;
import reactor.core.Disposable;
import reactor.core.Scannable;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * An annotated handler that returns a plain value has to wait for its decision on its thread. So it is run off the event
 * loop, by a copy of WebFlux's adapter. The application's own choice of blocking handlers stays as it is.
 */
public final class BlockingHandlers {
    private final ApplicationContext context;
    private final Origins origins;
    private final Predicate<HandlerMethod> blocks;
    private final Map<HandlerAdapter, HandlerAdapter> copies = new ConcurrentHashMap<>();

    public BlockingHandlers(ApplicationContext context, Origins origins, Predicate<HandlerMethod> blocks) {
        this.context = context;
        this.origins = origins;
        this.blocks = blocks;
    }

    /** Makes the copy ahead of the first request, since that reads classes. */
    void prepare(HandlerAdapter usual) {
        if (usual instanceof RequestMappingHandlerAdapter annotated) {
            copies.put(usual, copyOf(annotated));
        }
    }

    HandlerAdapter adapterFor(Object handler, HandlerAdapter usual) {
        return handler instanceof HandlerMethod method && blocks.test(method)
                ? copies.getOrDefault(usual, usual)
                : usual;
    }

    private HandlerAdapter copyOf(RequestMappingHandlerAdapter usual) {
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        copy.setMessageReaders(usual.getMessageReaders());
        copy.setWebBindingInitializer(usual.getWebBindingInitializer());
        copy.setArgumentResolverConfigurer(usual.getArgumentResolverConfigurer());
        copy.setContentTypeResolver(usual.getContentTypeResolver());
        copy.setReactiveAdapterRegistry(usual.getReactiveAdapterRegistry());
        // The setter takes only an executor, which is not shown whose task it runs.
        new DirectFieldAccessor(copy).setPropertyValue("scheduler", new Carrying());
        copy.setBlockingMethodPredicate(blocks);
        copy.setApplicationContext(context);
        try {
            copy.afterPropertiesSet();
        } catch (Exception e) {
            throw new IllegalStateException("WebFlux's handler adapter could not be copied", e);
        }
        return copy;
    }

    /** Reactor's task leads to its subscriber, whose context has the request. {@code StacksTest} fails if that changes. */
    private final class Carrying implements Scheduler {

        @Override
        public Disposable schedule(Runnable task) {
            Origins.Handover handed =
                    Scannable.from(task).scanUnsafe(Scannable.Attr.ACTUAL) instanceof CoreSubscriber<?> subscriber
                            ? subscriber.currentContext().getOrDefault(origins.key(), null)
                            : null;
            return Schedulers.boundedElastic().schedule(() -> {
                Origin before = origins.carry(handed == null ? null : handed.detached());
                try {
                    task.run();
                } finally {
                    origins.carry(before);
                }
            });
        }

        @Override
        public Scheduler.Worker createWorker() {
            return Schedulers.boundedElastic().createWorker();
        }
    }
}
