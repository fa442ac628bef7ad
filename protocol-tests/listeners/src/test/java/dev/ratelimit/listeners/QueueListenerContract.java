package dev.ratelimit.listeners;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimiter;
import dev.ratelimit.listeners.Work.Source;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.beans.factory.annotation.Autowired;

/** What holds for a queue's listener under Boot's defaults, whatever the broker. */
abstract class QueueListenerContract {
    abstract static class Base {
        @Autowired
        Work work;

        @Autowired
        Work.Service service;

        @Autowired
        RateLimiter limiter;

        void handle(String message, boolean isRedelivered) {
            work.begun.incrementAndGet();
            try {
                service.call(1);
            } catch (RuntimeException logged) {
                // As many listeners do. At a stop the message must come again all the same.
                return;
            }
            Work.throwIfRefused(limiter);
            work.handled.add(isRedelivered ? message + " again" : message);
        }
    }

    /** Adds a listener of the queue that the property {@code queue} names. */
    abstract NodeBuilder listening(NodeBuilder node);

    abstract void send(Node node, String queue, String message);

    /** A broker gives up on a message after some deliveries, so a refusal must use none. */
    @ParameterizedTest
    @EnumSource
    void eachMessageIsHandledAtItsFirstDelivery(Source source) {
        Work work = new Work();
        String queue = UUID.randomUUID().toString();
        List<String> messages = Work.records(1, 6);
        try (Node node = Work.start(listening(work.node(source, "2/s")).set("queue=" + queue))) {
            messages.forEach(message -> send(node, queue, message));
            work.awaitHandled(6);
            assertThat(work.handled).isEqualTo(messages);
        }
    }

    @ParameterizedTest
    @EnumSource
    void aMessageThatWaitsAtAStopComesAgain(Source source) {
        Work work = new Work();
        String queue = UUID.randomUUID().toString();
        List<String> messages = Work.records(1, 4);
        NodeBuilder nodes = listening(work.node(source, "2/day")).set("queue=" + queue);
        try (Node first = Work.start(nodes)) {
            messages.forEach(message -> send(first, queue, message));
            work.awaitHandled(2);
            // Time for the third to reach the listener.
            Waits.sleep(Duration.ofMillis(300));
        }
        assertThat(work.handled).hasSize(2);
        try (Node second = Work.start(nodes)) {
            work.awaitHandled(4);
            assertThat(work.handled)
                    .map(message -> message.replace(" again", ""))
                    .containsExactlyInAnyOrderElementsOf(messages);
        }
    }
}
