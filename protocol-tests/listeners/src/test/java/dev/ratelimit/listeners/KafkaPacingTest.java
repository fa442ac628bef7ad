package dev.ratelimit.listeners;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.listeners.Group.Errors;
import dev.ratelimit.listeners.Work.Source;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.scheduling.concurrent.ThreadPoolTaskExecutor;
import org.springframework.util.backoff.FixedBackOff;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** One case for each way in which pacing could lose or repeat a record. {@link KafkaLawTest} mixes them. */
class KafkaPacingTest {
    @Test
    void aMemberThatJoinsRepeatsNoRecord() {
        List<String> records = Work.records(2, 16);
        try (Group group = new Group(records.subList(0, 30), KafkaListeners.Single.class, Source.OWN, "5/s burst 1")) {
            group.withQuickRebalances().join();
            group.work.awaitHandled(5);
            group.join();
            group.work.awaitHandled(30);
            // A member gets these only when it has worked through its earlier poll.
            Broker.send(group.topic, records.subList(30, 32));
            group.work.awaitHandled(32);
            group.close();
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
            assertThat(group.work.handled).filteredOn(it -> it.startsWith("0")).isSorted();
            assertThat(group.work.handled).filteredOn(it -> it.startsWith("1")).isSorted();
        }
    }

    @Test
    void aTransactionForwardsEachRecordOnce() {
        List<String> records = Work.records(2, 4);
        try (Group group = new Group(records.subList(0, 6), KafkaListeners.Single.class, Source.OWN, "2/3s")) {
            group.withTransactions().withQuickRebalances().withEarlyHandBacks().join();
            group.work.awaitHandled(2);
            group.join();
            group.work.awaitHandled(6);
            Broker.send(group.topic, records.subList(6, 8));
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 8);
            group.close();
            assertThat(Broker.forwarded(group.topic)).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static class Dormant {
        @KafkaListener(id = "dormant", groupId = "${topic}", topics = "${topic}-out", autoStartup = "false")
        public void on(String record) {}
    }

    @Tag("tools")
    @Test
    void aDormantListenerOfItsGroupDoesNotHaltIt() {
        List<String> records = Work.records(1, 8);
        try (Group group = new Group(records, KafkaListeners.Single.class, Source.OWN, "1/s")) {
            group.member.with(Dormant.class);
            group.with(Errors.SEEKING_HANDLER)
                    .withQuickRebalances()
                    .withEarlyHandBacks()
                    .join();
            group.work.awaitHandled(2);
            Node guest = group.join();
            group.awaitMembers(2);
            group.leave(guest);
            group.work.awaitHandled(8);
            assertThat(group.work.handled.stream().distinct()).containsExactlyElementsOf(records);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OWN", "THROWN"})
    void aShareConsumerRejectsNothingEvenAtAStop(Source source) {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, KafkaListeners.Shared.class, source, "2/s")) {
            Node node = group.join();
            group.work.awaitHandled(3);
            group.stop(node);
            group.container(node).start();
            group.work.awaitHandled(6);
            assertThat(group.work.handled).containsAll(records);
        }
    }

    @Test
    void aStopUnderTransactionsMakesNoDeadLetter() {
        List<String> records = Work.records(1, 4);
        try (Group group = new Group(records, KafkaListeners.Single.class, Source.OWN, "2/day")) {
            Node node = group.withTransactions().with(Errors.AFTER_ROLLBACK).join();
            group.work.awaitHandled(2);
            group.leave(node);
            assertThat(group.work.dead).isEmpty();
            group.join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 4);
            group.close();
            assertThat(Broker.forwarded(group.topic)).isEqualTo(records);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SERVICE", "THROWN"})
    void aRefusalFromWithinReachesNoErrorHandler(Source source) {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, KafkaListeners.Unannotated.class, source, "2/s")) {
            group.with(Errors.SEEKING_HANDLER).withEarlyHandBacks().join();
            group.work.awaitHandled(6);
            assertThat(group.work.dead).isEmpty();
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    static class Looping extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        public void on(List<String> records) {
            records.forEach(record -> handle(List.of(record), null));
        }
    }

    /** Handing such a batch back would repeat its first records for ever. */
    @Test
    void aServiceThatABatchCallsForEachRecordWaits() {
        List<String> records = Work.records(1, 8);
        try (Group group = new Group(records, Looping.class, Source.SERVICE, "5/s burst 1")) {
            group.join();
            group.work.awaitHandled(8);
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aListenerThatReturnsAMonoLosesNothing(Source source) {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, KafkaListeners.Reactive.class, source, "2/s")) {
            group.with(Errors.SEEKING_HANDLER).withEarlyHandBacks().join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 6);
            assertThat(group.work.dead).isEmpty();
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static class Settling extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        @RateLimited(
                value = "sold",
                key = "#records[0].substring(0, 1)",
                cost = "#records.size()",
                settle = "#records.size()")
        public void on(List<String> records) {
            handle(records, null);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aBatchThatIsPaidInPartsPaysOnce(boolean billed) {
        try (Group group = new Group(Work.records(1, 10), Settling.class, Source.OWN, "1/s")) {
            Node node = group.set(
                            "ratelimit.rules.sold.limit=3/s, 1000/month", "ratelimit.rules.sold.algorithm=fixed-window")
                    .set("ratelimit.rules.sold.key=header:customer", "ratelimit.rules.sold.billed=" + billed)
                    .withEarlyHandBacks()
                    .join();
            group.work.awaitHandled(10);
            group.stop(node);
            assertThat(node.limiter().attempt("sold").key("0").peek().getQuotas())
                    .filteredOn(quota -> quota.getLimit() == 1000)
                    .singleElement()
                    .satisfies(quota -> assertThat(quota.getRemaining()).isEqualTo(990));
            if (billed) {
                assertThat(node.bean(Billing.class).statement("sold", "0").getUsed())
                        .isEqualTo(10);
            }
        }
    }

    static class FailingOnce extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        public void on(List<String> records) {
            if (work.begun.getAndIncrement() == 0) {
                Work.throwIfRefused(limiter);
                throw new IllegalStateException("The first call fails");
            }
            handle(records, null);
        }
    }

    @Test
    @Tag("tools")
    void aBatchThatAlwaysFailsIsGivenUpThoughItsRetriesWaitLong() {
        try (Group group = new Group(List.of("0-00!"), KafkaListeners.Batch.class, Source.OWN, "1/3s")) {
            DefaultErrorHandler oneRetry = new DefaultErrorHandler(
                    (record, failure) -> group.work.dead.add(String.valueOf(record.value())), new FixedBackOff(0, 1));
            group.member.bean("errors", CommonErrorHandler.class, oneRetry);
            group.withEarlyHandBacks().join();
            group.work.awaitHandled(1);
            assertThat(group.work.dead).containsExactly("0-00!");
            assertThat(group.work.begun).hasValue(2);
        }
    }

    @Test
    void aRefusalUsesUpNoRetryOfABatch() {
        List<String> records = Work.records(1, 3);
        try (Group group = new Group(records, FailingOnce.class, Source.THROWN, "1/2s")) {
            DefaultErrorHandler oneRetry = new DefaultErrorHandler(
                    (record, failure) -> group.work.dead.add(String.valueOf(record.value())), new FixedBackOff(0, 1));
            group.member.bean("errors", CommonErrorHandler.class, oneRetry);
            group.join();
            group.work.awaitHandled(3);
            assertThat(group.work.dead).isEmpty();
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    @Tag("tools")
    @Test
    void aListenerThatIsAddedLaterLosesNothingAtAStop() {
        List<String> records = Work.records(1, 3);
        try (Group group = new Group(records, Dormant.class, Source.OWN, "1/s")) {
            Node node = group.with(Errors.SEEKING_HANDLER).join();
            node.context().getBeanFactory().createBean(KafkaListeners.Single.class);
            group.work.awaitHandled(1);
            group.stop(node);
            group.container(node).start();
            group.work.awaitHandled(3);
            assertThat(group.work.dead).isEmpty();
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    static class Indexing extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        public void on(List<String> records) {
            for (int i = 0; i < records.size(); i++) {
                try {
                    handle(List.of(records.get(i)), null);
                } catch (RateLimitExceededException refusal) {
                    throw new BatchListenerFailedException("Refused", refusal, i);
                }
            }
        }
    }

    @Test
    void aBatchGoesOnFromTheRecordThatItsListenerNames() {
        List<String> records = Work.records(2, 3);
        try (Group group = new Group(records, Indexing.class, Source.THROWN, "4/s burst 2")) {
            group.with(Errors.SEEKING_HANDLER).join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 6);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
            assertThat(group.work.handled).filteredOn(it -> it.startsWith("0")).isSorted();
        }
    }

    static class UnannotatedReactive extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}")
        public Mono<Void> on(String record) {
            return Mono.delay(Duration.ofMillis(20))
                    .flatMap(tick -> service.later(record))
                    .doOnNext(work.handled::add)
                    .then();
        }
    }

    @Test
    void aStreamOfAServiceWaitsInAListenerWithoutAnnotation() {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, UnannotatedReactive.class, Source.SERVICE, "2/s")) {
            group.with(Errors.SEEKING_HANDLER).withEarlyHandBacks().join();
            group.work.awaitHandled(6);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static class RefusedLater extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}")
        public Mono<Void> on(String record) {
            return Mono.<Void>fromRunnable(() -> handle(List.of(record), null))
                    .subscribeOn(Schedulers.boundedElastic());
        }
    }

    static class Future extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        @RateLimited(value = "own", cost = "#records.size()")
        public CompletableFuture<Void> on(List<String> records) {
            return CompletableFuture.runAsync(() -> handle(records, null));
        }
    }

    static class Catching extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}")
        public void on(
                String record,
                @Header(name = KafkaHeaders.ACKNOWLEDGMENT, required = false) @Nullable Acknowledgment acknowledgment) {
            try {
                handle(List.of(record), null);
            } catch (RuntimeException logged) {
                work.begun.decrementAndGet();
            }
            if (acknowledgment != null) {
                acknowledgment.acknowledge();
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"batch", "manual_immediate"})
    void aListenerThatCatchesEverythingLosesNothingWhenItsServiceCanWaitNoLonger(String ackMode) {
        List<String> records = Work.records(1, 5);
        try (Group group = new Group(records, Catching.class, Source.SERVICE, "1/s")) {
            Node node = group.set("spring.kafka.listener.ack-mode=" + ackMode)
                    .withEarlyHandBacks()
                    .join();
            group.work.awaitHandled(3);
            group.stop(node);
            group.container(node).start();
            group.work.awaitHandled(5);
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    static class Joined extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}")
        public Mono<Void> on(String record) {
            Mono<Void> asking = Mono.fromRunnable(() -> Work.throwIfRefused(limiter));
            return Mono.whenDelayError(asking, asking).then(Mono.fromRunnable(() -> work.handled.add(record)));
        }
    }

    @Test
    void refusalsThatReactorJoinsIntoOneFailureMakeNoDeadLetter() {
        List<String> records = Work.records(1, 2);
        try (Group group = new Group(records, Joined.class, Source.THROWN, "2/s")) {
            group.set("ratelimit.rules.thrown.algorithm=sliding-log")
                    .with(Errors.SEEKING_HANDLER)
                    .join();
            group.work.awaitHandled(2);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static Stream<Arguments> asyncListeners() {
        return Stream.of(
                Arguments.of(RefusedLater.class, Source.SERVICE, "spring.kafka.consumer.max-poll-records=6"),
                Arguments.of(Future.class, Source.OWN, "spring.kafka.consumer.max-poll-records=6"),
                Arguments.of(Future.class, Source.THROWN, "spring.kafka.consumer.max-poll-records=2"));
    }

    @ParameterizedTest
    @MethodSource("asyncListeners")
    void aRecordIsNotAcknowledgedWhileItsAsyncWorkIsRefused(Class<?> listener, Source source, String polls) {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, listener, source, source == Source.THROWN ? "1/s" : "2/s")) {
            group.set(polls).with(Errors.SEEKING_HANDLER).withEarlyHandBacks().join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 6);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
            assertThat(group.work.dead).isEmpty();
        }
    }

    @Tag("tools")
    @Test
    void aRefusalRollsBackWhatWasSentUnderAHandlerThatDoesNotSeek() {
        List<String> records = Work.records(1, 4);
        try (Group group = new Group(records, KafkaListeners.Single.class, Source.THROWN, "2/2s")) {
            group.withTransactions().with(Errors.KEEPING_HANDLER).join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 4);
            group.close();
            assertThat(Broker.forwarded(group.topic)).isEqualTo(records);
            assertThat(group.work.dead).isEmpty();
        }
    }

    @Tag("tools")
    @Test
    void aBatchWhoseRetryWaitsBeyondThePollIntervalKeepsThePartitions() {
        try (Group group = new Group(List.of("0-00!"), KafkaListeners.Batch.class, Source.OWN, "1/16s")) {
            DefaultErrorHandler oneRetry = new DefaultErrorHandler(
                    (record, failure) -> group.work.dead.add(String.valueOf(record.value())), new FixedBackOff(0, 1));
            group.member.bean("errors", CommonErrorHandler.class, oneRetry);
            group.set("spring.kafka.consumer.properties.max.poll.interval.ms=12000")
                    .join();
            Waits.until("it has failed once", () -> group.work.begun.get() == 1);
            List<String> members = Broker.members(group.topic);
            Waits.until("it is committed", () -> Broker.committed(group.topic) == 1);
            assertThat(Broker.members(group.topic)).hasSize(1).isEqualTo(members);
            assertThat(group.work.begun).hasValue(2);
        }
    }

    @EnableAsync
    static class Detaching extends KafkaListeners.Base {
        @Async
        @KafkaListener(id = "${topic}", topics = "${topic}")
        @RateLimited("own")
        public void on(String record) {
            handle(List.of(record), null);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"OWN", "SERVICE"})
    void anAsyncListenerWaitsOnItsOwnThread(Source source) {
        List<String> records = Work.records(1, 5);
        try (Group group = new Group(records, Detaching.class, source, "5/s burst 1")) {
            group.join();
            group.work.awaitHandled(5);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static class Handing extends KafkaListeners.Base {
        @Autowired
        private ThreadPoolTaskExecutor executor;

        @KafkaListener(id = "${topic}", topics = "${topic}")
        public void on(String record) {
            Executor next =
                    record.endsWith("1") || record.endsWith("3") ? executor : Schedulers.boundedElastic()::schedule;
            next.execute(() -> handle(List.of(record), null));
        }
    }

    @Test
    void aServiceWaitsOnTheExecutorThatAListenerHandsItsWorkTo() {
        List<String> records = Work.records(1, 4);
        try (Group group = new Group(records, Handing.class, Source.SERVICE, "5/s burst 1")) {
            group.member.bean("executor", ThreadPoolTaskExecutor.class, new ThreadPoolTaskExecutor());
            group.join();
            group.work.awaitHandled(4);
            assertThat(group.work.handled).containsExactlyInAnyOrderElementsOf(records);
        }
    }

    static class Joining extends KafkaListeners.Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true")
        @RateLimited(value = "own", cost = "#records.size()")
        public void on(List<String> records) {
            CompletableFuture.runAsync(() -> records.forEach(record -> handle(List.of(record), null)))
                    .join();
        }
    }

    @Test
    void aBatchWhoseServiceRunsOnAPlainExecutorEndsAndPaysOnce() {
        List<String> records = Work.records(1, 6);
        try (Group group = new Group(records, Joining.class, Source.SERVICE, "5/s burst 1")) {
            Node node = group.set("ratelimit.rules.own.limit=100/day").join();
            Waits.until("all is committed", () -> Broker.committed(group.topic) == 6);
            assertThat(group.work.handled).endsWith(records.toArray(String[]::new));
            assertThat(node.limiter().attempt("own").peek().getQuotas().get(0).getRemaining())
                    .isEqualTo(94);
        }
    }

    @Test
    void aRecordWithoutAKeyGoesToTheErrorHandler() {
        try (Group group = new Group(Work.records(1, 2), KafkaListeners.Single.class, Source.OWN, "5/s")) {
            group.set("ratelimit.rules.own.key=header:tenant", "ratelimit.rules.own.missing-key=refuse");
            group.with(Errors.SEEKING_HANDLER).join();
            group.work.awaitHandled(2);
            assertThat(group.work.dead).isEqualTo(Work.records(1, 2));
        }
    }

    @Tag("tools")
    @ParameterizedTest
    @ValueSource(classes = {KafkaListeners.Single.class, KafkaListeners.Batch.class, KafkaListeners.Reactive.class})
    void aWaitBeyondThePollIntervalKeepsThePartitions(Class<?> listener) {
        List<String> records = Work.records(1, 2);
        try (Group group = new Group(records, listener, Source.OWN, "1/16s")) {
            Node node = group.set("spring.kafka.consumer.properties.max.poll.interval.ms=12000")
                    .join();
            Waits.until(
                    "it has its partitions",
                    () -> !group.container(node).getAssignedPartitions().isEmpty());
            List<String> members = Broker.members(group.topic);
            group.work.awaitHandled(2);
            assertThat(Broker.members(group.topic)).hasSize(1).isEqualTo(members);
            assertThat(group.work.handled).isEqualTo(records);
        }
    }

    @Tag("tools")
    @Test
    void aShareConsumerKeepsItsLocksWhileItWaits() {
        List<String> records = Work.records(1, 3);
        try (Group group = new Group(records, KafkaListeners.Shared.class, Source.OWN, "1/6s")) {
            Broker.configureGroup(group.topic, "share.record.lock.duration.ms", "8000");
            group.set("renew-millis=1500").join();
            group.work.awaitHandled(3);
            int begun = group.work.begun.get();
            // Time for a record whose lock had run out to come again, and have its turn.
            Waits.sleep(Duration.ofSeconds(7));
            assertThat(group.work.begun).hasValue(begun);
            assertThat(group.work.handled).isEqualTo(records);
        }
    }
}
