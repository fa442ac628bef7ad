package dev.ratelimit.internal.kafka;

import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Stands around a consumer, so that a listener on its thread can find it and poll it while it waits. */
final class WatchedConsumer implements MethodInterceptor {

    private static final ThreadLocal<@Nullable WatchedConsumer> OF_THE_THREAD = new ThreadLocal<>();
    private static final long POLL_INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(400);

    private final Consumer<?, ?> consumer;
    // Only the consumer's thread uses these.
    private long polledNanos;
    private boolean hasGivenUp;

    WatchedConsumer(Consumer<?, ?> consumer) {
        this.consumer = consumer;
    }

    static @Nullable WatchedConsumer ofThisThread() {
        return OF_THE_THREAD.get();
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        String name = call.getMethod().getName();
        if (name.equals("poll")) {
            OF_THE_THREAD.set(this);
            polledNanos = System.nanoTime();
        } else if (name.equals("close") && equals(OF_THE_THREAD.get())) {
            OF_THE_THREAD.remove();
        } else if (name.equals("groupMetadata") && hasGivenUp) {
            // A transaction asks for this to commit its offsets.
            throw new IllegalStateException("The listener was stopped while it waited for its rate limit");
        }
        return hasGivenUp && (name.equals("commitSync") || name.equals("commitAsync")) ? null : call.proceed();
    }

    Set<TopicPartition> assignment() {
        return consumer.assignment();
    }

    /** For a consumer that is about to stop with records unhandled. It commits nothing more, so they come again. */
    void giveUp() {
        hasGivenUp = true;
    }

    boolean hasGivenUp() {
        return hasGivenUp;
    }

    /** Polls without taking a record, so that the group doesn't give up on this member. */
    void keepAlive() {
        if (System.nanoTime() - polledNanos < POLL_INTERVAL_NANOS) {
            return;
        }
        Map<TopicPartition, Long> positions = new HashMap<>();
        consumer.assignment().forEach(partition -> positions.put(partition, consumer.position(partition)));
        Set<TopicPartition> running = new HashSet<>(positions.keySet());
        running.removeAll(consumer.paused());
        consumer.pause(running);
        try {
            // A rebalance within the poll resumes its partitions, and sets them back to what was committed.
            ConsumerRecords<?, ?> early = consumer.poll(Duration.ZERO);
            early.partitions()
                    .forEach(partition -> positions.putIfAbsent(
                            partition, early.records(partition).get(0).offset()));
        } finally {
            polledNanos = System.nanoTime();
            positions.keySet().retainAll(consumer.assignment());
            positions.forEach((partition, offset) -> {
                if (!consumer.paused().contains(partition)) {
                    consumer.seek(partition, offset);
                }
            });
            running.retainAll(consumer.assignment());
            consumer.resume(running);
        }
    }
}
