package com.example.protocols;

import dev.ratelimit.RateLimited;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.context.annotation.Profile;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import reactor.core.publisher.Mono;

@Component
@Profile("kafka")
public class Listeners {
    static final List<String> HANDLED = new CopyOnWriteArrayList<>();

    @Component
    @Profile("kafka")
    public static class Mailer {
        @RateLimited(limit = "1/3s", key = "global")
        public void send(String record) {
            HANDLED.add(record);
        }

        @RateLimited(limit = "1/s", key = "global")
        public Mono<Void> sendLater(String record) {
            return Mono.fromRunnable(() -> HANDLED.add(record));
        }
    }

    private final Mailer mailer;

    Listeners(Mailer mailer) {
        this.mailer = mailer;
    }

    @KafkaListener(id = "nested", topics = "nested", containerFactory = "deadLetters")
    public void onNested(String record) {
        mailer.send(record);
    }

    @KafkaListener(id = "later", topics = "later")
    public Mono<Void> onLater(String record) {
        return Mono.delay(Duration.ofMillis(10)).flatMap(tick -> mailer.sendLater(record));
    }

    @KafkaListener(id = "mono", topics = "mono")
    @RateLimited(limit = "1/3s", key = "global")
    public Mono<Void> onMono(String record) {
        return Mono.fromRunnable(() -> HANDLED.add(record));
    }

    @KafkaListener(id = "orders", topics = "orders")
    @RateLimited(limit = "5/s", key = "global")
    public void onOrder(String order) {
        HANDLED.add(order);
    }

    /** Each wait is longer than {@code max.poll.interval.ms}. */
    @KafkaListener(id = "slow", topics = "slow")
    @RateLimited(limit = "1/4s", key = "global")
    public void onSlow(String record) {
        HANDLED.add(record);
    }

    @KafkaListener(id = "batches", topics = "batches", batch = "true")
    @RateLimited(limit = "4/s", key = "global", cost = "#records.size()")
    public void onBatch(List<String> records) {
        HANDLED.addAll(records);
    }

    @KafkaListener(id = "stuck", topics = "stuck")
    @RateLimited("stuck")
    public void onStuck(String record) {
        HANDLED.add(record);
    }

    @KafkaListener(id = "rebalanced", topics = "rebalanced")
    @RateLimited(limit = "1/s", key = "global")
    public void onRebalanced(String record) {
        HANDLED.add(record);
    }

    @KafkaListener(id = "banning", topics = "banning", autoStartup = "false")
    @RateLimited("banning")
    public void onBanning(String record) {
        HANDLED.add(record);
    }
}
