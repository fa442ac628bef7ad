package dev.ratelimit.listeners;

import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.MemberDescription;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.springframework.kafka.test.EmbeddedKafkaBroker;
import org.springframework.kafka.test.EmbeddedKafkaKraftBroker;

/** One Kafka broker for all tests, which ends with their JVM. A topic's group has the topic's name. */
final class Broker {
    static final String ADDRESS = start();
    private static final Admin ADMIN = Admin.create(Map.of("bootstrap.servers", ADDRESS));
    private static final KafkaProducer<String, String> PRODUCER = new KafkaProducer<>(
            Map.of(
                    "bootstrap.servers",
                    ADDRESS,
                    "enable.idempotence",
                    true,
                    "max.in.flight.requests.per.connection",
                    1),
            new StringSerializer(),
            new StringSerializer());

    private Broker() {}

    private static String start() {
        EmbeddedKafkaBroker broker = new EmbeddedKafkaKraftBroker(1, 1)
                .brokerProperties(Map.ofEntries(
                        Map.entry("offsets.topic.num.partitions", "1"),
                        Map.entry("group.initial.rebalance.delay.ms", "0"),
                        Map.entry("group.consumer.heartbeat.interval.ms", "200"),
                        Map.entry("group.consumer.min.heartbeat.interval.ms", "200"),
                        Map.entry("group.share.heartbeat.interval.ms", "200"),
                        Map.entry("group.share.min.heartbeat.interval.ms", "200"),
                        Map.entry("group.share.min.record.lock.duration.ms", "1000"),
                        Map.entry("transaction.state.log.num.partitions", "1"),
                        Map.entry("transaction.state.log.replication.factor", "1"),
                        Map.entry("transaction.state.log.min.isr", "1"),
                        Map.entry("share.coordinator.state.topic.num.partitions", "1"),
                        Map.entry("share.coordinator.state.topic.replication.factor", "1"),
                        Map.entry("share.coordinator.state.topic.min.isr", "1")));
        broker.afterPropertiesSet();
        return broker.getBrokersAsString();
    }

    /** A new topic, and one for what its listener forwards. A record begins with the number of its partition. */
    static String topicWith(List<String> records) {
        String topic = "t" + UUID.randomUUID();
        get(ADMIN.createTopics(List.of(new NewTopic(topic, 2, (short) 1), new NewTopic(topic + "-out", 1, (short) 1)))
                .all());
        send(topic, records);
        return topic;
    }

    static void send(String topic, List<String> records) {
        records.stream()
                .map(record -> PRODUCER.send(new ProducerRecord<>(topic, record.charAt(0) - '0', null, record)))
                .toList()
                .forEach(Broker::get);
    }

    static void configureGroup(String group, String name, String value) {
        AlterConfigOp change = new AlterConfigOp(new ConfigEntry(name, value), AlterConfigOp.OpType.SET);
        get(ADMIN.incrementalAlterConfigs(Map.of(new ConfigResource(ConfigResource.Type.GROUP, group), List.of(change)))
                .all());
    }

    static long committed(String topic) {
        return get(ADMIN.listConsumerGroupOffsets(topic).partitionsToOffsetAndMetadata()).values().stream()
                .mapToLong(OffsetAndMetadata::offset)
                .sum();
    }

    static List<String> members(String group) {
        return get(ADMIN.describeConsumerGroups(List.of(group)).all()).get(group).members().stream()
                .map(MemberDescription::consumerId)
                .toList();
    }

    /** What committed transactions have forwarded, once none is open. */
    static List<String> forwarded(String topic) {
        List<TopicPartition> out = List.of(new TopicPartition(topic + "-out", 0));
        List<String> records = new ArrayList<>();
        try (KafkaConsumer<String, String> all = reader("read_uncommitted");
                KafkaConsumer<String, String> committed = reader("read_committed")) {
            long end = all.endOffsets(out).get(out.get(0));
            committed.assign(out);
            committed.seekToBeginning(out);
            Waits.until("all is read", () -> {
                committed.poll(Duration.ofMillis(50)).forEach(record -> records.add(record.value()));
                return committed.position(out.get(0)) >= end;
            });
        }
        return records.stream().sorted().toList();
    }

    private static KafkaConsumer<String, String> reader(String isolation) {
        return new KafkaConsumer<>(
                Map.of("bootstrap.servers", ADDRESS, "isolation.level", isolation, "fetch.max.wait.ms", 50),
                new StringDeserializer(),
                new StringDeserializer());
    }

    private static <T> T get(Future<T> answer) {
        try {
            return answer.get();
        } catch (InterruptedException | ExecutionException e) {
            throw new IllegalStateException(e);
        }
    }
}
