package dev.ratelimit.internal.host;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origins;
import io.micrometer.context.ContextSnapshotFactory;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;
import org.springframework.core.task.SimpleAsyncTaskExecutor;
import org.springframework.core.task.TaskDecorator;
import org.springframework.core.task.support.CompositeTaskDecorator;
import org.springframework.core.task.support.ContextPropagatingTaskDecorator;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import reactor.core.publisher.Hooks;
import reactor.core.scheduler.Schedulers;

/**
 * Switches Spring's context propagation on, so that work which a request hands to another thread is counted for its caller. It does so
 * only in an application that limits code below its handlers. Task schedulers are left alone, since a job is the application's own work.
 */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(name = "io.micrometer.context.ThreadLocalAccessor")
public final class CallerPropagation implements SmartInitializingSingleton, DisposableBean {

    private static final String[] LISTENER_REGISTRIES = {
        "org.springframework.kafka.config.internalKafkaListenerEndpointRegistry",
        "org.springframework.jms.config.internalJmsListenerEndpointRegistry",
        "org.springframework.amqp.rabbit.config.internalRabbitListenerEndpointRegistry"
    };

    private final ConfigurableListableBeanFactory beans;
    private final Environment environment;
    private Runnable undo = () -> {};

    public CallerPropagation(ConfigurableListableBeanFactory beans, Environment environment) {
        this.beans = beans;
        this.environment = environment;
    }

    @Override
    public void afterSingletonsInstantiated() {
        LimitedMethods methods = beans.getBean(LimitedMethods.class);
        // Spring may not have called LimitedMethods yet, and calling it twice does no harm.
        methods.afterSingletonsInstantiated();
        boolean blocks = injectsRateLimiter() || methods.hasServiceThatReadsCaller(false);
        // A listener's work must wait on those threads too, whatever its key.
        boolean servesListeners =
                methods.hasService() && Stream.of(LISTENER_REGISTRIES).anyMatch(beans::containsBean);
        if (!blocks && !servesListeners && !methods.hasServiceThatReadsCaller(true)) {
            return;
        }
        String key = beans.getBean(Origins.class).key();
        // Only the caller goes along, so that tasks see no more of the request's thread than they did.
        TaskDecorator decorator = new ContextPropagatingTaskDecorator(ContextSnapshotFactory.builder()
                .captureKeyPredicate(key::equals)
                .build());
        beans.getBeansOfType(Executor.class, false, false)
                .forEach((name, executor) -> decorate(name, executor, decorator));
        // An annotated stream finds the caller in Reactor's context by itself.
        if ((blocks || servesListeners)
                && EventLoops.REACTOR
                && !environment.containsProperty("spring.reactor.context-propagation")) {
            propagateInReactor(key, decorator);
        }
    }

    private boolean injectsRateLimiter() {
        return Stream.of(beans.getBeanNamesForType(RateLimiter.class, false, false))
                .flatMap(limiter -> Stream.of(beans.getDependentBeans(limiter)))
                .anyMatch(dependent -> !dependent.equals("rateLimitOperationCosts"));
    }

    /** A subclass may rely on its tasks' types, and Spring's message channels would copy the caller for each subscriber. */
    private static void decorate(String name, Executor executor, TaskDecorator ours) {
        Class<?> type = executor.getClass();
        if ((type == ThreadPoolTaskExecutor.class || type == SimpleAsyncTaskExecutor.class)
                && !name.endsWith("ChannelExecutor")) {
            // There is no getter, and the application's own decorator must stay.
            DirectFieldAccessor fields = new DirectFieldAccessor(executor);
            TaskDecorator own = (TaskDecorator) fields.getPropertyValue("taskDecorator");
            fields.setPropertyValue(
                    "taskDecorator", own == null ? ours : new CompositeTaskDecorator(List.of(own, ours)));
        }
    }

    /** Automatic propagation also resets other libraries' thread-locals, which the servlet stack relies on. */
    private void propagateInReactor(String key, TaskDecorator decorator) {
        if (!beans.containsBean(Host.WEBFLUX_BEAN)) {
            Schedulers.onScheduleHook(key, decorator::decorate);
            undo = () -> Schedulers.resetOnScheduleHook(key);
        } else if (!Hooks.isAutomaticContextPropagationEnabled()) {
            Hooks.enableAutomaticContextPropagation();
            undo = Hooks::disableAutomaticContextPropagation;
        }
    }

    @Override
    public void destroy() {
        undo.run();
    }
}
