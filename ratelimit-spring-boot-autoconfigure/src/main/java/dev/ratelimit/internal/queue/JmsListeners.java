package dev.ratelimit.internal.queue;

import jakarta.jms.Session;
import org.springframework.jms.config.JmsListenerEndpointRegistry;
import org.springframework.jms.listener.AbstractMessageListenerContainer;
import org.springframework.jms.listener.MessageListenerContainer;
import org.springframework.jms.listener.SessionAwareMessageListener;

/** Paces each {@code @JmsListener}. At a stop the refusal is thrown, and the session's rollback returns the message. */
public final class JmsListeners {
    private JmsListeners() {}

    public static void pace(JmsListenerEndpointRegistry registry) {
        for (MessageListenerContainer any : registry.getListenerContainers()) {
            if (any instanceof AbstractMessageListenerContainer container
                    && container.getMessageListener() instanceof SessionAwareMessageListener<?> listener) {
                // Any other session has acknowledged the message already, so a stop must let its listener finish.
                boolean canReturn = container.isSessionTransacted()
                        || container.getSessionAcknowledgeMode() == Session.CLIENT_ACKNOWLEDGE;
                container.setupMessageListener(
                        new WaitInPlace(() -> container.isRunning() || !canReturn, refusal -> refusal)
                                .around(SessionAwareMessageListener.class, listener));
            }
        }
    }
}
