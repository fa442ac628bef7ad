package dev.ratelimit.listeners;

import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.kafka.annotation.BackOff;
import org.springframework.kafka.annotation.DltHandler;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.annotation.RetryableTopic;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.kafka.support.Acknowledgment;
import org.springframework.kafka.support.KafkaHeaders;
import org.springframework.messaging.handler.annotation.Header;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** The same work in each kind of listener. A record that ends in "!" always fails. */
final class KafkaListeners {
    private KafkaListeners() {}

    abstract static class Base {
        @Autowired
        Work work;

        @Autowired
        Work.Service service;

        @Autowired
        RateLimiter limiter;

        @Autowired
        KafkaTemplate<String, String> template;

        @Value("${topic}-out")
        String out;

        @Value("${sleep-millis:0}")
        long sleepMillis;

        void handle(List<String> records, @Nullable Acknowledgment acknowledgment) {
            work.begun.incrementAndGet();
            // First, so that only a rollback keeps a refusal from forwarding a record twice.
            forward(records);
            Waits.sleep(Duration.ofMillis(sleepMillis * records.size()));
            service.call(records.size());
            Work.throwIfRefused(limiter);
            if (records.get(0).endsWith("!")) {
                throw new IllegalArgumentException(records.get(0));
            }

            work.handled.addAll(records);
            if (acknowledgment != null) {
                acknowledgment.acknowledge();
            }
        }

        private void forward(List<String> records) {
            if (template.isTransactional()) {
                records.stream().filter(record -> !record.endsWith("!")).forEach(record -> template.send(out, record));
            }
        }
    }

    static class Single extends Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", errorHandler = "${error-handler:}")
        @RateLimited("own")
        public void on(
                String record,
                @Header(name = KafkaHeaders.ACKNOWLEDGMENT, required = false) @Nullable Acknowledgment acknowledgment) {
            handle(List.of(record), acknowledgment);
        }
    }

    static class Unannotated extends Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", errorHandler = "#{@swallowing}")
        public void on(String record) {
            handle(List.of(record), null);
        }
    }

    static class Batch extends Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", batch = "true", errorHandler = "${error-handler:}")
        @RateLimited(value = "own", cost = "#records.size()")
        public void on(
                List<String> records,
                @Header(name = KafkaHeaders.ACKNOWLEDGMENT, required = false) @Nullable Acknowledgment acknowledgment) {
            handle(records, acknowledgment);
        }
    }

    static class Retrying extends Base {
        @RetryableTopic(attempts = "2", backOff = @BackOff(delay = 100), numPartitions = "2")
        @KafkaListener(id = "${topic}", topics = "${topic}")
        @RateLimited("own")
        public void on(
                String record,
                @Header(name = KafkaHeaders.ACKNOWLEDGMENT, required = false) @Nullable Acknowledgment acknowledgment) {
            handle(List.of(record), acknowledgment);
        }

        @DltHandler
        public void onDead(String record) {
            work.dead.add(record);
        }
    }

    static class Shared extends Base {
        @KafkaListener(id = "${topic}", topics = "${topic}", containerFactory = "shares")
        @RateLimited("own")
        public void on(String record) {
            handle(List.of(record), null);
        }
    }

    /** Its work goes on off the consumer's thread. */
    static class Reactive extends Base {
        @KafkaListener(id = "${topic}", topics = "${topic}")
        @RateLimited("own")
        public Mono<Void> on(String record) {
            return Mono.delay(Duration.ofMillis(1 + sleepMillis))
                    .flatMap(tick -> service.later(record))
                    .publishOn(Schedulers.boundedElastic())
                    .doOnNext(same -> Work.throwIfRefused(limiter))
                    .doOnNext(work.handled::add)
                    .then();
        }
    }
}
