package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.kafka.HandBack;
import dev.ratelimit.internal.kafka.KafkaPacer;
import dev.ratelimit.internal.kafka.ListenerErrorHandlers;
import dev.ratelimit.internal.kafka.ShareConsumers;
import dev.ratelimit.internal.queue.BeforeListenersStart;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;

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

    @Bean
    static BeforeListenersStart rateLimitKafkaListeners(
            ObjectProvider<KafkaListenerEndpointRegistry> registries, LimitedMethods methods) {
        return new BeforeListenersStart(() -> registries.stream()
                .flatMap(registry -> registry.getAllListenerContainers().stream())
                .forEach(container -> {
                    if (container instanceof AbstractMessageListenerContainer<?, ?> consumers) {
                        HandBack.guard(consumers);
                    } else if (KafkaPacer.IS_RECENT) {
                        ShareConsumers.pace(container, methods.hasListeners());
                    }
                }));
    }
}
