package dev.ratelimit.internal.queue;

import com.rabbitmq.client.Channel;
import org.springframework.amqp.ImmediateRequeueAmqpException;
import org.springframework.amqp.rabbit.listener.AbstractMessageListenerContainer;
import org.springframework.amqp.rabbit.listener.RabbitListenerEndpointRegistry;
import org.springframework.amqp.rabbit.listener.api.ChannelAwareBatchMessageListener;
import org.springframework.amqp.rabbit.listener.api.ChannelAwareMessageListener;

/** Paces each {@code @RabbitListener}. At a stop the message is requeued, even where failed ones are not. */
public final class RabbitListeners {
    private RabbitListeners() {}

    public static void pace(RabbitListenerEndpointRegistry registry, boolean hasService) {
        for (Object any : registry.getListenerContainers()) {
            if (any instanceof AbstractMessageListenerContainer container
                    && container.getMessageListener() instanceof ChannelAwareMessageListener listener) {
                Class<? extends ChannelAwareMessageListener> type = listener instanceof ChannelAwareBatchMessageListener
                        ? ChannelAwareBatchMessageListener.class
                        : ChannelAwareMessageListener.class;
                Object guarded = hasService
                                && container.getAcknowledgeMode().isManual()
                                && !Proxies.has(listener, WaitInPlace.class)
                        ? Proxies.around(type, listener, call -> {
                            ManualAcks.guard(call, Channel.class);
                            return call.proceed();
                        })
                        : listener;
                // A container that is stopping counts as running until its listeners have returned.
                container.setupMessageListener(
                        new WaitInPlace(container::isActive, ImmediateRequeueAmqpException::new).around(type, guarded));
            }
        }
    }
}
