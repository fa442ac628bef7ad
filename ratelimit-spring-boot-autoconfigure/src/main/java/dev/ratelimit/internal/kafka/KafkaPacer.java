package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.Pacer;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.ConsumerPostProcessor;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.KafkaUtils;
import org.springframework.util.function.SingletonSupplier;

/** Lets a Kafka listener wait on its consumer's thread, and keep its partitions meanwhile. */
public record KafkaPacer(
        ObjectProvider<KafkaListenerEndpointRegistry> registries, ObjectProvider<LimitedMethods> methods)
        implements Pacer, BeanPostProcessor {

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof AbstractKafkaListenerContainerFactory<?, ?, ?> containers
                && containers.getConsumerFactory() != null) {
            watch(containers.getConsumerFactory());
        }
        return bean;
    }

    private record Watcher<K, V>(ObjectProvider<LimitedMethods> methods) implements ConsumerPostProcessor<K, V> {
        @Override
        @SuppressWarnings("unchecked") // The proxy has the consumer's own interface.
        public Consumer<K, V> apply(Consumer<K, V> consumer) {
            if (!methods.getObject().hasListeners()) {
                return consumer;
            }
            ProxyFactory proxy = new ProxyFactory(Consumer.class, new WatchedConsumer(consumer));
            proxy.setTarget(consumer);
            return (Consumer<K, V>) proxy.getProxy(Consumer.class.getClassLoader());
        }
    }

    private <K, V> void watch(ConsumerFactory<K, V> consumers) {
        if (consumers.getPostProcessors().stream().noneMatch(Watcher.class::isInstance)) {
            consumers.addPostProcessor(new Watcher<>(methods));
        }
    }

    @Override
    public @Nullable Wait begin(Method listener) {
        WatchedConsumer consumer = WatchedConsumer.ofThisThread();
        if (consumer == null) {
            return null;
        }
        if (consumer.hasGivenUp()) {
            throw new Stopped();
        }
        Supplier<Optional<MessageListenerContainer>> own = SingletonSupplier.of(() -> containerOf(consumer));
        return () -> {
            MessageListenerContainer container = own.get().orElse(null);
            if (container != null && !container.isRunning()) {
                if (putsBackAFailedRecord(container, listener)) {
                    throw new KafkaException(
                            "The listener was stopped while it waited for its rate limit",
                            KafkaException.Level.INFO,
                            null);
                }
                consumer.giveUp();
                throw new Stopped();
            }
            consumer.keepAlive();
        };
    }

    /** Spring's own handler does, and commits those before it. The application's might skip it, or take it for a dead letter. */
    private static boolean putsBackAFailedRecord(MessageListenerContainer container, Method listener) {
        return container instanceof AbstractMessageListenerContainer<?, ?> known
                && known.getCommonErrorHandler() == null
                && !(container.getContainerProperties().getMessageListener() instanceof BatchMessageListener)
                && Stream.<AnnotatedElement>of(listener, listener.getDeclaringClass())
                        .flatMap(element ->
                                AnnotatedElementUtils.findMergedRepeatableAnnotations(element, KafkaListener.class)
                                        .stream())
                        .allMatch(annotation -> annotation.errorHandler().isEmpty());
    }

    /** One that is stopping no longer says what it was assigned. */
    private Optional<MessageListenerContainer> containerOf(WatchedConsumer consumer) {
        List<MessageListenerContainer> ofGroup = registries.stream()
                .flatMap(registry -> registry.getListenerContainers().stream())
                .filter(container -> Objects.equals(container.getGroupId(), KafkaUtils.getConsumerGroupId()))
                .toList();
        Set<TopicPartition> assigned = consumer.assignment();
        return ofGroup.stream()
                .filter(container -> !Collections.disjoint(
                        assigned, Objects.requireNonNullElse(container.getAssignedPartitions(), List.of())))
                .findFirst()
                .or(() -> ofGroup.stream().min(Comparator.comparing(MessageListenerContainer::isRunning)));
    }
}
