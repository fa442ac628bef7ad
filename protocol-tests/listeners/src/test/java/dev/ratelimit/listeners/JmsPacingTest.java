package dev.ratelimit.listeners;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;
import java.util.List;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.boot.artemis.autoconfigure.ArtemisAutoConfiguration;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.jms.autoconfigure.JmsAutoConfiguration;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;

/** On an Artemis broker that outlives the applications. */
class JmsPacingTest extends QueueListenerContract {
    private static final String ADDRESS = "vm://7";
    private static final EmbeddedActiveMQ BROKER = new EmbeddedActiveMQ();

    @ImportAutoConfiguration({ArtemisAutoConfiguration.class, JmsAutoConfiguration.class})
    static class Jms {}

    static class Listener extends Base {
        @JmsListener(destination = "${queue}")
        @RateLimited("own")
        public void on(TextMessage message) throws JMSException {
            handle(message.getText(), message.getJMSRedelivered());
        }
    }

    @Test
    void aStopLetsAMessageFinishThatCannotGoBack() {
        Work work = new Work();
        List<String> messages = Work.records(1, 2);
        NodeBuilder nodes = listening(work.node(Work.Source.SERVICE, "1/2s"))
                .set("queue=acknowledged", "spring.jms.listener.session.transacted=false");
        try (Node node = Work.start(nodes)) {
            messages.forEach(message -> send(node, "acknowledged", message));
            Waits.until("the second has begun", () -> work.begun.get() == 2);
        }
        assertThat(work.handled).isEqualTo(messages);
    }

    @BeforeAll
    static void startBroker() throws Exception {
        BROKER.setConfiguration(new ConfigurationImpl()
                        .setPersistenceEnabled(false)
                        .setSecurityEnabled(false)
                        .setJMXManagementEnabled(false)
                        .setMaxDiskUsage(-1)
                        .addAcceptorConfiguration("vm", ADDRESS))
                .start();
    }

    @AfterAll
    static void stopBroker() throws Exception {
        BROKER.stop();
    }

    @Override
    NodeBuilder listening(NodeBuilder node) {
        return node.with(Jms.class, Listener.class)
                .set(
                        "spring.artemis.mode=native",
                        "spring.artemis.embedded.enabled=false",
                        "spring.artemis.broker-url=" + ADDRESS);
    }

    @Override
    void send(Node node, String queue, String message) {
        node.bean(JmsTemplate.class).convertAndSend(queue, message);
    }
}
