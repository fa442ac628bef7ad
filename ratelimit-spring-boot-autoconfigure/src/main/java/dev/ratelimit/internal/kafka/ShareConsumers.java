package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.queue.WaitInPlace;
import org.springframework.kafka.listener.AcknowledgingShareConsumerAwareMessageListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.MessageListenerContainer;

/** A share group drops a record that is released too often, so its listener keeps the record while it waits. */
public final class ShareConsumers {
    private ShareConsumers() {}

    public static void pace(MessageListenerContainer container, boolean renewsLocks) {
        ContainerProperties properties = container.getContainerProperties();
        if (properties.getMessageListener() instanceof AcknowledgingShareConsumerAwareMessageListener<?, ?> listener) {
            // At a stop, any exception would have the record rejected. After an Error the consumer closes, which
            // releases it.
            container.setupMessageListener(new WaitInPlace(container::isRunning, Escape::new)
                    .around(AcknowledgingShareConsumerAwareMessageListener.class, listener));
            if (renewsLocks && properties.getShareAckMode() == ContainerProperties.ShareAckMode.EXPLICIT) {
                properties.setShareAutoRenewLocks(true);
            }
        }
    }
}
