package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.turbo.TurboFilter;
import ch.qos.logback.core.spi.FilterReply;
import dev.ratelimit.RateLimiter;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.slf4j.LoggerFactory;
import org.slf4j.Marker;
import org.springframework.context.ApplicationContext;
import org.springframework.kafka.config.KafkaListenerEndpointRegistry;
import org.springframework.kafka.core.ConsumerFactory;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.test.EmbeddedKafkaBroker;
import org.springframework.kafka.test.EmbeddedKafkaKraftBroker;

record KafkaChecks(ApplicationContext context, EmbeddedKafkaBroker broker) {
    static void withBroker(Consumer<EmbeddedKafkaBroker> checks) {
        EmbeddedKafkaBroker broker = new EmbeddedKafkaKraftBroker(
                        1,
                        1,
                        "orders",
                        "slow",
                        "batches",
                        "stuck",
                        "rebalanced",
                        "banning",
                        "swallowed",
                        "dead",
                        "parts",
                        "nested",
                        "mono",
                        "later",
                        "rolled-back")
                .brokerProperties(Map.of(
                        "offsets.topic.num.partitions",
                        "1",
                        "transaction.state.log.num.partitions",
                        "1",
                        "transaction.state.log.replication.factor",
                        "1",
                        "transaction.state.log.min.isr",
                        "1",
                        "group.initial.rebalance.delay.ms",
                        "0"));
        broker.afterPropertiesSet();
        try {
            checks.accept(broker);
        } finally {
            broker.destroy();
        }
    }

    private static List<String> records(String topic, int count) {
        return IntStream.range(0, count).mapToObj(i -> topic + i).toList();
    }

    @SuppressWarnings("unchecked") // Boot's template takes text.
    private void send(String topic, int count) {
        records(topic, count)
                .forEach(record -> context.getBean(KafkaTemplate.class).send(topic, record));
    }

    private static void hasHandled(String topic, int count) {
        await().atMost(Duration.ofSeconds(60))
                .untilAsserted(() -> assertThat(Listeners.HANDLED)
                        .filteredOn(record -> record.startsWith(topic))
                        .isEqualTo(records(topic, count)));
    }

    private static String memberOf(Admin admin, String group) throws Exception {
        return admin.describeConsumerGroups(List.of(group))
                .all()
                .get()
                .get(group)
                .members()
                .iterator()
                .next()
                .consumerId();
    }

    /** Spring Kafka logs the cause of every rollback, so that one stack trace can't be avoided. */
    private static final class WithoutRollbacks extends TurboFilter {
        @Override
        public FilterReply decide(
                Marker marker, Logger logger, Level level, String text, Object[] values, Throwable cause) {
            return "Transaction rolled back".equals(text) ? FilterReply.DENY : FilterReply.NEUTRAL;
        }
    }

    void all() throws Exception {
        ((LoggerContext) LoggerFactory.getILoggerFactory()).addTurboFilter(new WithoutRollbacks());
        Instant start = Instant.now();
        send("orders", 20);
        send("slow", 3);
        send("batches", 30);
        send("stuck", 4);
        send("nested", 3);
        send("mono", 3);
        send("later", 3);
        hasHandled("slow", 1);
        try (Admin admin = Admin.create(Map.of("bootstrap.servers", broker.getBrokersAsString()))) {
            String member = memberOf(admin, "slow");
            hasHandled("orders", 20);
            assertThat(Duration.between(start, Instant.now())).isGreaterThan(Duration.ofSeconds(3));
            hasHandled("batches", 30);
            assertThat(Duration.between(start, Instant.now())).isGreaterThan(Duration.ofMillis(6500));
            hasHandled("slow", 3);
            assertThat(memberOf(admin, "slow"))
                    .as("it has kept its place in the group")
                    .isEqualTo(member);
        }

        hasHandledEach("nested", 3);
        await().atMost(Duration.ofSeconds(60))
                .untilAsserted(() -> assertThat(Listeners.HANDLED)
                        .containsAll(records("mono", 3))
                        .containsAll(records("later", 3)));

        hasHandled("stuck", 2);
        MessageListenerContainer stuck =
                context.getBean(KafkaListenerEndpointRegistry.class).getListenerContainer("stuck");
        stuck.stop();
        assertThat(stuck.isChildRunning()).as("a stop ends the wait").isFalse();
        context.getBean(RateLimiter.class).attempt("stuck").reset();
        stuck.start();
        hasHandled("stuck", 4);

        stopsPassTheErrorHandlersBy();
        aRebalanceLosesNothing();

        // Waiting must not earn the rule's ban, which would hold the listener up for an hour.
        send("banning", 3);
        context.getBean(KafkaListenerEndpointRegistry.class)
                .getListenerContainer("banning")
                .start();
        hasHandled("banning", 3);
    }

    /** Some may have come twice. */
    private static void hasHandledEach(String topic, int count) {
        await().atMost(Duration.ofSeconds(60))
                .untilAsserted(() -> assertThat(Listeners.HANDLED.stream()
                                .filter(record -> record.startsWith(topic))
                                .distinct())
                        .containsExactlyElementsOf(records(topic, count)));
    }

    private long leftForBatches() {
        return context.getBean(RateLimiter.class)
                .attempt("stuck-batches")
                .peek()
                .getQuotas()
                .get(0)
                .getRemaining();
    }

    private void stopsPassTheErrorHandlersBy() {
        List<String> topics = List.of("swallowed", "dead", "parts", "rolled-back");
        topics.forEach(topic -> send(topic, 6));
        hasHandled("swallowed", 2);
        hasHandled("dead", 2);
        hasHandledEach("rolled-back", 2);
        await().atMost(Duration.ofSeconds(60)).until(() -> leftForBatches() == 0);
        List<MessageListenerContainer> containers = topics.stream()
                .map(context.getBean(KafkaListenerEndpointRegistry.class)::getListenerContainer)
                .toList();
        containers.forEach(MessageListenerContainer::stop);
        assertThat(leftForBatches()).as("the part that was paid is given back").isEqualTo(2);
        StoppedListeners.COST.set(0);
        containers.forEach(MessageListenerContainer::start);
        topics.forEach(topic -> hasHandledEach(topic, 6));
        assertThat(StoppedListeners.ERRORS).isEmpty();
    }

    /** Another member takes part in the group for a while, and commits nothing. */
    private void aRebalanceLosesNothing() {
        send("rebalanced", 6);
        await().atMost(Duration.ofSeconds(60)).until(() -> Listeners.HANDLED.contains("rebalanced0"));
        ConsumerFactory<?, ?> consumers = context.getBean(ConsumerFactory.class);
        try (org.apache.kafka.clients.consumer.Consumer<?, ?> guest = consumers.createConsumer("rebalanced", "guest")) {
            guest.subscribe(List.of("rebalanced"));
            await().pollInSameThread().atMost(Duration.ofSeconds(60)).until(() -> {
                guest.poll(Duration.ofMillis(100));
                return guest.groupMetadata().generationId() > 0;
            });
        }
        send("rebalanced", 8);
        hasHandledEach("rebalanced", 8);
    }
}
