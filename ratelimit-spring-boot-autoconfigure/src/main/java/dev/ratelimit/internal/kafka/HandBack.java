package dev.ratelimit.internal.kafka;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.aspect.Pacer;
import dev.ratelimit.internal.queue.Proxies;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.WakeupException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.log.LogAccessor;
import org.springframework.kafka.KafkaException;
import org.springframework.kafka.listener.AbstractMessageListenerContainer;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.BatchListenerFailedException;
import org.springframework.kafka.listener.CommonErrorHandler;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.DefaultErrorHandler;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.listener.SeekUtils;

/**
 * Stands before a container's error handler and its after-rollback processor, and has refused records delivered again.
 * Neither of them sees the refusal, so it uses up no retry and makes no dead letter.
 */
public final class HandBack implements MethodInterceptor {
    private static final HandBack ADVICE = new HandBack();
    private static final LogAccessor LOG = new LogAccessor(HandBack.class);

    private HandBack() {}

    @SuppressWarnings("unchecked") // The proxy has its target's types.
    public static void guard(AbstractMessageListenerContainer<?, ?> container) {
        CommonErrorHandler handler = container.getCommonErrorHandler();
        // As the container would choose.
        if (handler != null || !hasTransactions(container.getContainerProperties())) {
            container.setCommonErrorHandler(Proxies.around(
                    CommonErrorHandler.class, handler == null ? new DefaultErrorHandler() : handler, ADVICE));
        }
        container.setAfterRollbackProcessor(
                Proxies.around(AfterRollbackProcessor.class, container.getAfterRollbackProcessor(), ADVICE));
    }

    @SuppressWarnings("removal") // Either kind of manager may be set.
    private static boolean hasTransactions(ContainerProperties properties) {
        return properties.getKafkaAwareTransactionManager() != null || properties.getTransactionManager() != null;
    }

    static boolean guards(AbstractMessageListenerContainer<?, ?> container) {
        return Proxies.has(
                Objects.requireNonNullElse(container.getCommonErrorHandler(), container.getAfterRollbackProcessor()),
                HandBack.class);
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        Exception pending = Pacer.swapPending(null);
        if (pending != null) {
            throw pending;
        }
        Exception failure = argument(call, Exception.class);
        if (failure != null && Pacer.refusalIn(failure) != null) {
            return handBack(call, failure);
        }
        Runnable retry = argument(call, Runnable.class);
        if (failure != null && retry != null) {
            call.getArguments()[call.getArguments().length - 1] = (Runnable) () -> retryBatch(retry, call);
        }
        try {
            return call.proceed();
        } catch (Escape escape) {
            return handBack(call, escape.failure());
        }
    }

    /**
     * A batch's handler calls the listener again by itself. After a hand-back it would count its retries anew, without end.
     * Spring's handlers pause the consumer and poll between their tries, so the same is done between refused ones.
     */
    private static void retryBatch(Runnable listener, MethodInvocation call) {
        Consumer<?, ?> consumer = Objects.requireNonNull(argument(call, Consumer.class));
        ConsumerRecords<?, ?> batch = Objects.requireNonNull(argument(call, ConsumerRecords.class));
        while (true) {
            try {
                listener.run();
                return;
            } catch (RuntimeException failure) {
                Decision refusal = Pacer.refusalIn(failure);
                Pacer pacer = Pacer.current();
                if (refusal == null) {
                    throw failure;
                }
                if (pacer == null || !pacer.running().getAsBoolean() || !pollKeeps(batch, consumer)) {
                    throw new Escape(failure);
                }
                pacer.backOff(refusal);
            }
        }
    }

    private static boolean pollKeeps(ConsumerRecords<?, ?> batch, Consumer<?, ?> consumer) {
        try {
            return consumer.paused().containsAll(consumer.assignment())
                    && consumer.poll(Duration.ZERO).isEmpty()
                    && consumer.assignment().containsAll(batch.partitions());
        } catch (WakeupException stopping) {
            return false;
        }
    }

    private static @Nullable Object handBack(MethodInvocation call, Exception failure) {
        Pacer pacer = Pacer.current();
        Decision refusal = Pacer.refusalIn(failure);
        if (pacer != null && refusal != null) {
            pacer.backOff(refusal);
        }
        Iterable<?> unhandled = argument(call, Iterable.class);
        MessageListenerContainer container = Objects.requireNonNull(argument(call, MessageListenerContainer.class));
        boolean hasTransactions = hasTransactions(container.getContainerProperties());
        if (unhandled == null) {
            // For a handler that doesn't seek, the container keeps a record that was not handled. But it would commit
            // what
            // the listener has sent, and it ignores an exception from here. One from its next call rolls that back.
            Pacer.swapPending(hasTransactions ? failure : null);
            return hasTransactions;
        }
        List<ConsumerRecord<?, ?>> records = new ArrayList<>();
        unhandled.forEach(record -> records.add((ConsumerRecord<?, ?>) record));
        Consumer<?, ?> consumer = Objects.requireNonNull(argument(call, Consumer.class));
        if (call.getMethod().getDeclaringClass() == AfterRollbackProcessor.class) {
            SeekUtils.doSeeksToBegin(records, consumer, LOG);
            return null;
        }
        if (failure.getCause() instanceof BatchListenerFailedException partly && !hasTransactions) {
            // The listener says how far it got. Without this, it might never get further.
            int done = partly.getRecord() == null ? partly.getIndex() : records.indexOf(partly.getRecord());
            List<ConsumerRecord<?, ?>> handled = records.subList(0, done >= 0 && done < records.size() ? done : 0);
            Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
            handled.forEach(record -> offsets.put(
                    new TopicPartition(record.topic(), record.partition()),
                    new OffsetAndMetadata(record.offset() + 1)));
            handled.clear();
            if (!offsets.isEmpty() && container.getGroupId() != null) {
                // A failed commit must not keep the rest from going back.
                consumer.commitAsync(offsets, null);
            }
        }
        // It seeks, and throws what tells the container to acknowledge nothing.
        SeekUtils.seekOrRecover(
                failure, records, consumer, container, false, (record, e) -> false, LOG, KafkaException.Level.DEBUG);
        return null;
    }

    private static <T> @Nullable T argument(MethodInvocation call, Class<T> type) {
        for (Object argument : call.getArguments()) {
            if (type.isInstance(argument)) {
                return type.cast(argument);
            }
        }
        return null;
    }
}
