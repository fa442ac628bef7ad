package dev.ratelimit.listeners;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.listeners.Group.Errors;
import dev.ratelimit.listeners.Work.Source;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.kafka.listener.ContainerProperties.AckMode;

/**
 * A paced listener gives the results of one that only sleeps. Each seed draws a set-up and what befalls the group, and
 * runs both on it. For other seeds, give {@code -Dseed=FIRST -Dseeds=COUNT}.
 */
@Tag("tools")
class KafkaLawTest {
    private static final int RECORDS = 16;

    enum Kind {
        RECORD(KafkaListeners.Single.class),
        BATCH(KafkaListeners.Batch.class),
        RETRY_TOPICS(KafkaListeners.Retrying.class),
        SHARE(KafkaListeners.Shared.class),
        MONO(KafkaListeners.Reactive.class);

        final Class<?> listener;

        Kind(Class<?> listener) {
            this.listener = listener;
        }
    }

    enum Protocol {
        EAGER,
        COOPERATIVE,
        CONSUMER
    }

    enum Event {
        NONE,
        /** A second member joins, or leaves if it is there. */
        GUEST,
        RESTART
    }

    record Script(
            int seed,
            Kind kind,
            Source source,
            AckMode ackMode,
            boolean transactions,
            Errors errors,
            Protocol protocol,
            int failing,
            List<Event> events) {

        static Script draw(int seed) {
            Random random = new Random(new SplittableRandom(seed).nextLong());
            Kind kind = any(
                    random,
                    Kind.RECORD,
                    Kind.RECORD,
                    Kind.RECORD,
                    Kind.BATCH,
                    Kind.BATCH,
                    Kind.RETRY_TOPICS,
                    Kind.SHARE,
                    Kind.MONO);
            boolean isPlain = kind == Kind.RECORD || kind == Kind.BATCH;
            boolean transactions = isPlain && random.nextInt(3) == 0;
            AckMode ackMode = isPlain ? any(random, AckMode.values()) : AckMode.BATCH;
            Errors errors = isPlain ? any(random, Errors.values()) : Errors.DEFAULT;
            errors = errors == Errors.AFTER_ROLLBACK && !transactions ? Errors.SEEKING_HANDLER : errors;
            boolean fails = kind == Kind.RETRY_TOPICS || (kind == Kind.RECORD && errors != Errors.DEFAULT);
            return new Script(
                    seed,
                    kind,
                    any(random, Source.OWN, Source.OWN, Source.SERVICE, Source.THROWN),
                    kind == Kind.BATCH && ackMode == AckMode.RECORD ? AckMode.BATCH : ackMode,
                    transactions,
                    errors,
                    any(random, Protocol.values()),
                    fails ? random.nextInt(RECORDS) : -1,
                    Stream.generate(() -> any(random, Event.values())).limit(3).toList());
        }

        @SafeVarargs
        private static <T> T any(Random random, T... choices) {
            return choices[random.nextInt(choices.length)];
        }

        List<String> records() {
            List<String> records = new ArrayList<>(Work.records(2, RECORDS / 2));
            if (failing >= 0) {
                records.set(failing, records.get(failing) + "!");
            }
            return records;
        }

        boolean keepsOrder() {
            return kind != Kind.SHARE && kind != Kind.MONO;
        }

        /** Kafka itself may repeat records when a commit meets a rebalance, or a stop meets work on another thread. */
        boolean mayRepeat() {
            return events.contains(Event.GUEST) || (!keepsOrder() && events.contains(Event.RESTART));
        }
    }

    record Results(List<String> handled, List<String> dead, List<String> forwarded) {}

    static Stream<Script> scripts() {
        int first = Integer.getInteger("seed", 0);
        return IntStream.range(first, first + Integer.getInteger("seeds", 16)).mapToObj(Script::draw);
    }

    @ParameterizedTest
    @MethodSource("scripts")
    void aPacedListenerIsMerelySlow(Script script) {
        Results sleeping = run(script, "ratelimit.enabled=false", "sleep-millis=120");
        assertThat(sleeping.handled())
                .as("sleeping, %s", script)
                .hasSize(RECORDS - sleeping.dead().size());
        assertThat(run(script)).as("%s", script).isEqualTo(sleeping);
    }

    private static Results run(Script script, String... properties) {
        String limit = script.kind() == Kind.BATCH && script.source() == Source.THROWN ? "1/s" : "5/s burst 2";
        try (Group group = new Group(script.records(), script.kind().listener, script.source(), limit)) {
            configure(group.set(properties), script);
            Node first = group.join();
            Node guest = null;
            for (int i = 0; i < script.events().size(); i++) {
                group.work.awaitHandled(1 + 4 * i);
                Event event = script.events().get(i);
                if (event == Event.RESTART) {
                    group.stop(first);
                    group.container(first).start();
                } else if (event == Event.GUEST && guest == null) {
                    guest = group.join();
                } else if (event == Event.GUEST) {
                    group.leave(guest);
                    guest = null;
                }
            }
            Work work = group.work;
            Waits.until(
                    "each record has had its end under " + script,
                    () -> Stream.concat(work.handled.stream(), work.dead.stream())
                                    .distinct()
                                    .count()
                            >= RECORDS);
            List<String> good = script.records().stream()
                    .filter(record -> !record.endsWith("!"))
                    .toList();
            if (script.transactions()) {
                Waits.until(
                        "all is forwarded under " + script,
                        () -> Broker.forwarded(group.topic).containsAll(good));
            }
            group.close();
            return new Results(
                    comparable(work.handled, script),
                    work.dead.stream().distinct().toList(),
                    script.transactions() ? Broker.forwarded(group.topic) : List.of());
        }
    }

    private static void configure(Group group, Script script) {
        group.withEarlyHandBacks().with(script.errors());
        group.set(
                "spring.kafka.listener.ack-mode=" + script.ackMode(),
                "spring.kafka.listener.ack-count=3",
                "spring.kafka.listener.ack-time=300ms",
                "spring.kafka.consumer.max-poll-records=" + (script.kind() == Kind.BATCH ? 6 : 500));
        if (script.transactions()) {
            group.withTransactions();
        }
        String consumer = "spring.kafka.consumer.properties.";
        switch (script.protocol()) {
            case CONSUMER -> group.set(consumer + "group.protocol=consumer");
            case COOPERATIVE ->
                group.withQuickRebalances()
                        .set(consumer + "partition.assignment.strategy=" + CooperativeStickyAssignor.class.getName());
            default -> group.withQuickRebalances();
        }
    }

    /** Partition by partition, in the order of handling. */
    private static List<String> comparable(List<String> handled, Script script) {
        Stream<String> records = script.mayRepeat() ? handled.stream().distinct() : handled.stream();
        return records.sorted(
                        script.keepsOrder()
                                ? Comparator.comparing(it -> it.charAt(0))
                                : Comparator.<String>naturalOrder())
                .toList();
    }
}
