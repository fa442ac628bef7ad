package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.aspect.Pacer;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.context.ApplicationListener;
import org.springframework.kafka.config.AbstractKafkaListenerContainerFactory;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.event.ConsumerStartingEvent;
import org.springframework.kafka.event.ConsumerStoppedEvent;
import org.springframework.kafka.event.KafkaEvent;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;
import org.springframework.kafka.listener.adapter.AsyncRepliesAware;
import org.springframework.util.ClassUtils;

/** Lets limited calls wait on a consumer's thread, for as long as the consumer is sure to keep its partitions. */
public record KafkaPacer(ListableBeanFactory beans) implements ApplicationListener<KafkaEvent> {
    /** Spring Kafka 4.2 renews a share consumer's locks, and can seek back while acknowledgments are out of order. */
    public static final boolean IS_RECENT = ClassUtils.hasMethod(ContainerProperties.class, "isShareAutoRenewLocks");

    private static final String INTERVAL = ConsumerConfig.MAX_POLL_INTERVAL_MS_CONFIG;
    private static final long DEFAULT_INTERVAL_MILLIS = 300_000;

    @Override
    public void onApplicationEvent(KafkaEvent event) {
        if (event instanceof ConsumerStoppedEvent) {
            Pacer.unbind();
        } else if (event instanceof ConsumerStartingEvent
                && event.getSource() instanceof KafkaMessageListenerContainer<?, ?> container) {
            ContainerProperties properties = container.getContainerProperties();
            boolean isAsync = isAsync(properties);
            // A container that was made after start-up has no guard. Its listener is just slow, at a stop too.
            boolean isGuarded = HandBack.guards(container);
            boolean handsBack = isGuarded && (IS_RECENT || !(isAsync || properties.isAsyncAcks()));
            double interval = pollIntervalMillis(properties);
            Pacer.bind(
                    () -> container.isRunning() || !isGuarded,
                    () -> millisSincePoll(container) / interval,
                    handsBack,
                    isAsync);
        }
    }

    public static boolean isAsync(ContainerProperties properties) {
        return properties.getMessageListener() instanceof AsyncRepliesAware it && it.isAsyncReplies();
    }

    /** These events are of use only on the consumer's thread. */
    @Override
    public boolean supportsAsyncExecution() {
        return false;
    }

    /** The consumer counts whole seconds. After the first, the one that has begun is taken as spent. */
    private static double millisSincePoll(KafkaMessageListenerContainer<?, ?> container) {
        return container.metrics().values().stream()
                .flatMap(metrics -> metrics.values().stream())
                .filter(metric -> metric.metricName().name().equals("last-poll-seconds-ago"))
                .mapToDouble(metric -> ((Number) metric.metricValue()).doubleValue())
                .map(seconds -> seconds < 1 ? 0 : (seconds + 1) * 1000)
                .sum();
    }

    /** A container doesn't tell which factory made its consumer, so the shortest interval of any is taken. */
    private long pollIntervalMillis(ContainerProperties container) {
        Map<?, ?> own = container.getKafkaConsumerProperties();
        Stream<ConsumerFactory<?, ?>> factories = Stream.concat(
                beans.getBeanProvider(ConsumerFactory.class).stream().map(factory -> (ConsumerFactory<?, ?>) factory),
                beans.getBeanProvider(AbstractKafkaListenerContainerFactory.class).stream()
                        .map(containers -> (ConsumerFactory<?, ?>) containers.getConsumerFactory()));
        return factories
                .filter(Objects::nonNull)
                .map(factory -> (own.containsKey(INTERVAL) ? own : factory.getConfigurationProperties()).get(INTERVAL))
                .mapToLong(millis -> millis == null
                        ? DEFAULT_INTERVAL_MILLIS
                        : Long.parseLong(millis.toString().strip()))
                .min()
                .orElse(DEFAULT_INTERVAL_MILLIS);
    }
}
