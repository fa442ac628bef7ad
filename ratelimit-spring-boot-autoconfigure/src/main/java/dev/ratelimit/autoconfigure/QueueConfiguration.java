package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.aspect.AsyncListeners;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.queue.BeforeListenersStart;
import dev.ratelimit.internal.queue.JmsListeners;
import dev.ratelimit.internal.queue.RabbitListeners;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.jms.config.JmsListenerEndpointRegistry;

/** Paces the listeners of JMS and RabbitMQ, each where its library is present. */
@Configuration(proxyBeanMethods = false)
final class QueueConfiguration {
    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = {"org.springframework.jms.annotation.JmsListener", "jakarta.jms.Message"})
    static final class Jms {
        @Bean
        BeforeListenersStart rateLimitJmsListeners(ObjectProvider<JmsListenerEndpointRegistry> registries) {
            return new BeforeListenersStart(() -> registries.forEach(JmsListeners::pace));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.springframework.amqp.rabbit.annotation.RabbitListener")
    static final class Rabbit {
        @Bean
        BeforeListenersStart rateLimitRabbitListeners(
                ObjectProvider<RabbitListenerEndpointRegistry> registries, LimitedMethods methods) {
            return new BeforeListenersStart(
                    () -> registries.forEach(registry -> RabbitListeners.pace(registry, methods.hasService())));
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(
            name = {"org.springframework.amqp.rabbit.annotation.RabbitListener", "reactor.core.publisher.Mono"})
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    static final class RabbitWithReactor {
        @Bean
        @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
        static AsyncListeners rateLimitAsyncRabbitListeners(ConfigurableApplicationContext application) {
            return new AsyncListeners("org.springframework.amqp.rabbit.annotation", application);
        }
    }
}
