package dev.ratelimit.listeners;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.rabbit.core.RabbitTemplate;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.rabbitmq.autoconfigure.RabbitAutoConfiguration;
import org.springframework.messaging.handler.annotation.Header;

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
        return node.with(Rabbit.class, Listener.class)
                .set("spring.rabbitmq.host=127.0.0.1", "spring.rabbitmq.port=" + broker.port);
    }

    @Override
    void send(Node node, String queue, String message) {
        node.bean(RabbitTemplate.class).convertAndSend(queue, message);
    }
}
