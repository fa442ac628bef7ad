package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.origin.Origins;
import java.util.function.Predicate;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.context.ApplicationContext;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import reactor.core.scheduler.Scheduler;

/**
 * Runs handlers that return plain values off the event loop, on the application's executor if it has one, by a copy of
 * WebFlux's adapter.
 */
record BlockingHandlers(HandlerAdapter copy, Predicate<HandlerMethod> blocks) {
    @SuppressWarnings("unchecked") // That is the field's type.
    static BlockingHandlers beside(RequestMappingHandlerAdapter usual, ApplicationContext context) {
        LimitedMethods methods = context.getBean(LimitedMethods.class);
        DirectFieldAccessor settings = new DirectFieldAccessor(usual);
        Scheduler own = (Scheduler) settings.getPropertyValue("scheduler");
        Predicate<HandlerMethod> blocks = handler -> methods.blocks(handler.getMethod(), handler.getBeanType());
        if (own != null && settings.getPropertyValue("blockingMethodPredicate") instanceof Predicate<?> chosen) {
            blocks = blocks.or((Predicate<HandlerMethod>) chosen);
        }
        RequestMappingHandlerAdapter copy = new RequestMappingHandlerAdapter();
        copy.setMessageReaders(usual.getMessageReaders());
        copy.setWebBindingInitializer(usual.getWebBindingInitializer());
        copy.setArgumentResolverConfigurer(usual.getArgumentResolverConfigurer());
        copy.setContentTypeResolver(usual.getContentTypeResolver());
        copy.setReactiveAdapterRegistry(usual.getReactiveAdapterRegistry());
        // The setter takes only an executor, which is not shown whose task it runs.
        Scheduler deciding = new DecidingScheduler(
                own, context.getBean(Origins.class), methods, context.getBean(MethodEntrance.class));
        new DirectFieldAccessor(copy).setPropertyValue("scheduler", deciding);
        copy.setBlockingMethodPredicate(blocks);
        copy.setApplicationContext(context);
        try {
            copy.afterPropertiesSet();
        } catch (Exception e) {
            throw new IllegalStateException("WebFlux's handler adapter could not be copied", e);
        }
        return new BlockingHandlers(copy, blocks);
    }
}
