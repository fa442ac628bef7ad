package dev.ratelimit.internal.queue;

import org.springframework.amqp.ImmediateRequeueAmqpException;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.amqp.rabbit.listener.api.ChannelAwareBatchMessageListener;
import org.springframework.amqp.rabbit.listener.api.ChannelAwareMessageListener;

/** Paces each {@code @RabbitListener}. At a stop the message is requeued, even where failed ones are not. */
public final class RabbitListeners {
    private RabbitListeners() {}

    public static void pace(RabbitListenerEndpointRegistry registry) {
        for (Object any : registry.getListenerContainers()) {
            if (any instanceof AbstractMessageListenerContainer container
                    && container.getMessageListener() instanceof ChannelAwareMessageListener listener) {
                Class<? extends ChannelAwareMessageListener> type = listener instanceof ChannelAwareBatchMessageListener
                        ? ChannelAwareBatchMessageListener.class
                        : ChannelAwareMessageListener.class;
                // A container that is stopping counts as running until its listeners have returned.
                container.setupMessageListener(new WaitInPlace(container::isActive, ImmediateRequeueAmqpException::new)
                        .around(type, listener));
            }
        }
    }
}
