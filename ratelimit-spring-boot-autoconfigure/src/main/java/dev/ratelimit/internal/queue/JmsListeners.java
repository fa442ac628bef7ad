package dev.ratelimit.internal.queue;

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
                container.setupMessageListener(new WaitInPlace(container::isRunning, refusal -> refusal)
                        .around(SessionAwareMessageListener.class, listener));
            }
        }
    }
}
