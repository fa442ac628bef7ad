package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.aspect.AsyncListeners;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.kafka.CaughtRefusals;
import dev.ratelimit.internal.kafka.HandBack;
import dev.ratelimit.internal.kafka.KafkaPacer;
import dev.ratelimit.internal.kafka.ListenerErrorHandlers;
import dev.ratelimit.internal.kafka.ShareConsumers;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.queue.BeforeListenersStart;
import dev.ratelimit.internal.rule.InvalidSettingException;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;

/** The entrance for Kafka, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {"org.springframework.kafka.annotation.KafkaListener", "org.apache.kafka.clients.consumer.Consumer"})
final class KafkaConfiguration {
    @Bean
    static KafkaPacer rateLimitKafkaPacer(ListableBeanFactory beans) {
        return new KafkaPacer(beans);
    }

    @Bean(ListenerErrorHandlers.BEAN)
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static ListenerErrorHandlers rateLimitKafkaListenerErrorHandlers(ListableBeanFactory beans) {
        return new ListenerErrorHandlers(beans);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {"org.springframework.kafka.annotation.KafkaListener", "reactor.core.publisher.Mono"})
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static final class WithReactor {
        @Bean
        @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
        static AsyncListeners rateLimitAsyncKafkaListeners(ConfigurableApplicationContext application) {
            return new AsyncListeners("org.springframework.kafka.annotation", application);
        }
    }

    @Bean
    static BeforeListenersStart rateLimitKafkaListeners(
            ObjectProvider<KafkaListenerEndpointRegistry> registries, LimitedMethods methods) {
        return new BeforeListenersStart(() -> registries.stream()
                .flatMap(registry -> registry.getAllListenerContainers().stream())
                .forEach(container -> {
                    if (container instanceof AbstractMessageListenerContainer<?, ?> consumers) {
                        if (methods.hasListeners()) {
                            checkCanWait(container);
                        }
                        HandBack.guard(consumers);
                        if (methods.hasService() && !KafkaPacer.isAsync(container.getContainerProperties())) {
                            CaughtRefusals.handBackFrom(container);
                        }
                    } else if (KafkaPacer.IS_RECENT) {
                        ShareConsumers.pace(container, methods.hasListeners());
                    }
                }));
    }

    /** Stops the start-up if a record could neither go back, nor wait on a timer. */
    private static void checkCanWait(MessageListenerContainer container) {
        ContainerProperties properties = container.getContainerProperties();
        if (!KafkaPacer.IS_RECENT
                && (KafkaPacer.isAsync(properties) ? !EventLoops.REACTOR : properties.isAsyncAcks())) {
            throw new InvalidSettingException(
                    "The Kafka listener " + container.getListenerId()
                            + " acknowledges out of order. With this version of"
                            + " Spring Kafka, it would lose its partitions while it waits for a rate limit.",
                    "Have it return a Mono, and add reactor-core. Or switch asyncAcks off, or use Spring Kafka 4.2.");
        }
    }
}
