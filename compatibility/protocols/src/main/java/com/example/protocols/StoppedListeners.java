package com.example.protocols;

import dev.ratelimit.RateLimited;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Profile;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.ProducerFactory;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.transaction.KafkaTransactionManager;
import org.springframework.stereotype.Component;
import org.springframework.util.backoff.FixedBackOff;

/** These are stopped while they wait, and have error handlers that would give up on a record at once. */
@Component
@Profile("kafka")
public class StoppedListeners {
    static final List<Exception> ERRORS = new CopyOnWriteArrayList<>();
    static final AtomicInteger COST = new AtomicInteger(1);

    public int cost() {
        return COST.get();
    }

    @Bean
    static KafkaListenerErrorHandler swallowing() {
        return (message, failure) -> ERRORS.add(failure);
    }

    @Bean
    static ConcurrentKafkaListenerContainerFactory<Object, Object> deadLetters(
            ConsumerFactory<Object, Object> consumers) {
        ConcurrentKafkaListenerContainerFactory<Object, Object> containers =
                new ConcurrentKafkaListenerContainerFactory<>();
        containers.setConsumerFactory(consumers);
        containers.setCommonErrorHandler(
                new DefaultErrorHandler((record, failure) -> ERRORS.add(failure), new FixedBackOff(0, 0)));
        return containers;
    }

    @Bean
    static ConcurrentKafkaListenerContainerFactory<Object, Object> transactions(
            ConsumerFactory<Object, Object> consumers, ProducerFactory<Object, Object> producers) {
        ConcurrentKafkaListenerContainerFactory<Object, Object> containers =
                new ConcurrentKafkaListenerContainerFactory<>();
        containers.setConsumerFactory(consumers);
        containers
                .getContainerProperties()
                .setKafkaAwareTransactionManager(new KafkaTransactionManager<>(
                        producers.copyWithConfigurationOverride(Map.of("transactional.id", "protocols-"))));
        containers.setAfterRollbackProcessor(
                new DefaultAfterRollbackProcessor<>((record, failure) -> ERRORS.add(failure), new FixedBackOff(0, 0)));
        return containers;
    }

    @KafkaListener(
            id = "rolled-back",
            topics = "rolled-back",
            containerFactory = "transactions",
            properties = "max.poll.interval.ms=60000")
    @RateLimited(limit = "2/day", key = "global", cost = "@stoppedListeners.cost()")
    public void onRolledBack(String record) {
        Listeners.HANDLED.add(record);
    }

    @KafkaListener(id = "swallowed", topics = "swallowed", errorHandler = "swallowing")
    @RateLimited(limit = "2/day", key = "global", cost = "@stoppedListeners.cost()")
    public void onSwallowed(String record) {
        Listeners.HANDLED.add(record);
    }

    @KafkaListener(id = "dead", topics = "dead", containerFactory = "deadLetters")
    @RateLimited(limit = "2/day", key = "global", cost = "@stoppedListeners.cost()")
    public void onDead(String record) {
        Listeners.HANDLED.add(record);
    }

    @KafkaListener(id = "parts", topics = "parts", batch = "true", containerFactory = "deadLetters")
    @RateLimited(value = "stuck-batches", cost = "3 * @stoppedListeners.cost()")
    public void onParts(List<String> records) {
        Listeners.HANDLED.addAll(records);
    }
}
