package dev.ratelimit.listeners;

import static org.assertj.core.api.Assertions.assertThat;

import com.rabbitmq.client.Channel;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.rabbitmq.autoconfigure.RabbitAutoConfiguration;
import org.springframework.messaging.handler.annotation.Header;
import reactor.core.publisher.Mono;

@Tag("tools")
class RabbitPacingTest extends QueueListenerContract {
    private static RabbitProcess broker;

    @ImportAutoConfiguration(RabbitAutoConfiguration.class)
    static class Rabbit {}

    static class Listener extends Base {
        @RabbitListener(queuesToDeclare = @Queue("${queue}"))
        @RateLimited("own")
        public void on(String message, @Header(AmqpHeaders.REDELIVERED) boolean isRedelivered) {
            handle(message, isRedelivered);
        }
    }

    static class Future extends Base {
        @RabbitListener(queuesToDeclare = @Queue("${queue}"), ackMode = "MANUAL")
        public CompletableFuture<Void> on(String message, @Header(AmqpHeaders.REDELIVERED) boolean isRedelivered) {
            return CompletableFuture.runAsync(() -> {
                service.call(1);
                Work.throwIfRefused(limiter);
                work.handled.add(isRedelivered ? message + " again" : message);
            });
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"SERVICE", "THROWN"})
    void aListenerThatReturnsAFutureHasEachMessageDeliveredOnce(Work.Source source) {
        Work work = new Work();
        String queue = UUID.randomUUID().toString();
        List<String> messages = Work.records(1, 6);
        try (Node node = Work.start(
                connected(work.node(source, "2/s")).with(Future.class).set("queue=" + queue))) {
            messages.forEach(message -> send(node, queue, message));
            work.awaitHandled(6);
            assertThat(work.handled).containsExactlyInAnyOrderElementsOf(messages);
        }
    }

    static class Acknowledging extends Base {
        @RabbitListener(queuesToDeclare = @Queue("${queue}"), ackMode = "MANUAL")
        public void on(String message, Channel channel, @Header(AmqpHeaders.DELIVERY_TAG) long tag) throws IOException {
            handle(message, false);
            channel.basicAck(tag, false);
        }
    }

    @Test
    void aMessageWhoseServiceWasWaitingAtAStopComesAgainThoughItsListenerAcknowledgesIt() {
        Work work = new Work();
        String queue = UUID.randomUUID().toString();
        List<String> messages = Work.records(1, 4);
        NodeBuilder nodes = connected(work.node(Work.Source.SERVICE, "2/day"))
                .with(Acknowledging.class)
                .set("queue=" + queue);
        try (Node first = Work.start(nodes)) {
            messages.forEach(message -> send(first, queue, message));
            Waits.until("the third has begun", () -> work.begun.get() == 3);
        }
        try (Node second = Work.start(nodes)) {
            work.awaitHandled(4);
            assertThat(work.handled).containsExactlyInAnyOrderElementsOf(messages);
        }
    }

    static class Resuming extends Base {
        @RabbitListener(queuesToDeclare = @Queue("${queue}"), ackMode = "MANUAL")
        public Mono<Void> on(String message) {
            return Mono.delay(Duration.ofMillis(5))
                    .flatMap(tick -> service.later(message))
                    .doOnNext(work.handled::add)
                    .onErrorComplete()
                    .then();
        }
    }

    @Test
    void aServiceWaitsInAMonoThatWouldSwallowItsRefusal() {
        Work work = new Work();
        String queue = UUID.randomUUID().toString();
        List<String> messages = Work.records(1, 6);
        try (Node node = Work.start(connected(work.node(Work.Source.SERVICE, "2/s"))
                .with(Resuming.class)
                .set("queue=" + queue))) {
            messages.forEach(message -> send(node, queue, message));
            work.awaitHandled(6);
            assertThat(work.handled).containsExactlyInAnyOrderElementsOf(messages);
        }
    }

    @BeforeAll
    static void startBroker(@TempDir Path folder) throws IOException {
        broker = new RabbitProcess(folder);
    }

    @AfterAll
    static void stopBroker() {
        broker.close();
    }

    @Override
    NodeBuilder listening(NodeBuilder node) {
        return connected(node).with(Listener.class);
    }

    private static NodeBuilder connected(NodeBuilder node) {
        return node.with(Rabbit.class).set("spring.rabbitmq.host=127.0.0.1", "spring.rabbitmq.port=" + broker.port);
    }

    @Override
    void send(Node node, String queue, String message) {
        node.bean(RabbitTemplate.class).convertAndSend(queue, message);
    }
}
