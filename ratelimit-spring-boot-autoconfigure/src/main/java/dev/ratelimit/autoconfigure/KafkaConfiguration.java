package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.kafka.KafkaPacer;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;

/** The entrance for Kafka, where its library is present. */
@Configuration(proxyBeanMethods = false)
@ConditionalOnClass(
        name = {"org.springframework.kafka.annotation.KafkaListener", "org.apache.kafka.clients.consumer.Consumer"})
final class KafkaConfiguration {
    @Bean
    static KafkaPacer rateLimitKafkaPacer(
            ObjectProvider<KafkaListenerEndpointRegistry> registries, ObjectProvider<LimitedMethods> methods) {
        return new KafkaPacer(registries, methods);
    }
}
