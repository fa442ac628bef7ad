package dev.ratelimit.listeners;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CommitFailedException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.kafka.autoconfigure.KafkaAutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.kafka.config.ConcurrentKafkaListenerContainerFactory;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.config.ShareKafkaListenerContainerFactory;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.core.DefaultShareConsumerFactory;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ConsumerRecordRecoverer;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler;
import org.springframework.util.backoff.BackOff;
import org.springframework.util.backoff.FixedBackOff;

/** A topic of its own, and the applications that consume it as one group. */
final class Group implements AutoCloseable {
    /** The application's own error handling. Each gives up on a record at its first failure. */
    enum Errors {
        DEFAULT,
        SEEKING_HANDLER,
        KEEPING_HANDLER,
        LISTENER_HANDLER,
        AFTER_ROLLBACK
    }

    @ImportAutoConfiguration(KafkaAutoConfiguration.class)
    static class Kafka {
        @Bean
        KafkaListenerErrorHandler swallowing(Work work) {
            return (message, failure) -> {
                work.dead.add(message.getPayload().toString());
                return null;
            };
        }

        @Bean
        ThreadPoolTaskScheduler schedulerOfRetryTopics() {
            return new ThreadPoolTaskScheduler();
        }

        @Bean
        ShareKafkaListenerContainerFactory<String, String> shares(@Value("${renew-millis:15000}") long renewMillis) {
            ShareKafkaListenerContainerFactory<String, String> shares =
                    new ShareKafkaListenerContainerFactory<>(new DefaultShareConsumerFactory<>(Map.of(
                            "bootstrap.servers", Broker.ADDRESS,
                            "key.deserializer", StringDeserializer.class,
                            "value.deserializer", StringDeserializer.class)));
            shares.getContainerProperties().setShareAcknowledgmentTimeout(Duration.ofMillis(2 * renewMillis));
            return shares;
        }
    }

    /**
     * The shortest poll interval of any factory counts. So with this one, records are handed back after a second,
     * while the real interval is too long for a busy machine to miss.
     */
    static class EarlyHandBacks {
        @Bean
        ConcurrentKafkaListenerContainerFactory<Object, Object> impatient() {
            ConcurrentKafkaListenerContainerFactory<Object, Object> unused =
                    new ConcurrentKafkaListenerContainerFactory<>();
            unused.setConsumerFactory(new DefaultKafkaConsumerFactory<>(Map.of("max.poll.interval.ms", 2000)));
            return unused;
        }
    }

    final Work work = new Work();
    final String topic;
    final NodeBuilder member;
    private final List<Node> nodes = new ArrayList<>();
    private boolean hasTransactions;

    Group(List<String> records, Class<?> listener, Work.Source source, String limit) {
        topic = Broker.topicWith(records);
        member = work.node(source, limit)
                .with(Kafka.class, listener)
                .set(
                        "topic=" + topic,
                        "spring.kafka.bootstrap-servers=" + Broker.ADDRESS,
                        "spring.kafka.consumer.auto-offset-reset=earliest",
                        "spring.kafka.consumer.fetch-max-wait=50ms",
                        "spring.kafka.listener.poll-timeout=200ms");
        if (listener == KafkaListeners.Shared.class) {
            Broker.configureGroup(topic, "share.auto.offset.reset", "earliest");
        }
    }

    Group set(String... properties) {
        member.set(properties);
        return this;
    }

    Group withEarlyHandBacks() {
        member.with(EarlyHandBacks.class);
        return this;
    }

    Group withQuickRebalances() {
        return set("spring.kafka.consumer.heartbeat-interval=200ms");
    }

    Group withTransactions() {
        hasTransactions = true;
        return set("spring.kafka.consumer.isolation-level=read-committed");
    }

    Group with(Errors errors) {
        ConsumerRecordRecoverer recoverer = (record, failure) -> work.dead.add(String.valueOf(record.value()));
        FixedBackOff never = new FixedBackOff(0, 0);
        switch (errors) {
            case SEEKING_HANDLER, KEEPING_HANDLER -> {
                DefaultErrorHandler handler = new DefaultErrorHandler(recoverer, never);
                handler.setBackOffFunction(Group::backOff);
                handler.setSeekAfterError(errors == Errors.SEEKING_HANDLER);
                member.bean("errors", CommonErrorHandler.class, handler);
            }
            case LISTENER_HANDLER -> member.set("error-handler=swallowing");
            case AFTER_ROLLBACK -> {
                DefaultAfterRollbackProcessor<?, ?> processor = new DefaultAfterRollbackProcessor<>(recoverer, never);
                processor.setBackOffFunction(Group::backOff);
                member.bean("errors", AfterRollbackProcessor.class, processor);
            }
            default -> {}
        }
        return this;
    }

    /** A rebalance can fail the commit of any slow listener, which says nothing of the record. */
    private static BackOff backOff(ConsumerRecord<?, ?> record, Exception failure) {
        boolean isOfCommit = Stream.<Throwable>iterate(failure, Objects::nonNull, Throwable::getCause)
                .anyMatch(CommitFailedException.class::isInstance);
        return new FixedBackOff(0, isOfCommit ? FixedBackOff.UNLIMITED_ATTEMPTS : 0);
    }

    Node join() {
        if (hasTransactions) {
            member.set("spring.kafka.producer.transaction-id-prefix=" + UUID.randomUUID());
        }
        Node node = Work.start(member);
        nodes.add(node);
        return node;
    }

    void leave(Node node) {
        stop(node);
        nodes.remove(node);
        node.close();
    }

    MessageListenerContainer container(Node node) {
        return node.bean(KafkaListenerEndpointRegistry.class).getListenerContainer(topic);
    }

    /** Returns when the consumer has closed. */
    void stop(Node node) {
        AtomicBoolean stopped = new AtomicBoolean();
        MessageListenerContainer container = container(node);
        if (container.isRunning()) {
            container.stop(() -> stopped.set(true));
            Waits.until("the listener has stopped", stopped::get);
        }
    }

    void awaitMembers(int count) {
        Waits.until(count + " are in the group", () -> Broker.members(topic).size() == count);
    }

    @Override
    public void close() {
        List.copyOf(nodes).forEach(this::leave);
    }
}
