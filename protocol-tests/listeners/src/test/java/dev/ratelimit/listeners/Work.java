package dev.ratelimit.listeners;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import reactor.core.publisher.Mono;

/** What the listeners of one test have done, on all of its nodes. */
class Work {
    /** Where the limit stands. Each is the name of a rule. */
    enum Source {
        /** On the listener. */
        OWN,
        /** On a service that the listener calls. */
        SERVICE,
        /** In code that asks the limiter and throws the refusal. */
        THROWN;

        String rule() {
            return name().toLowerCase(Locale.ROOT);
        }
    }

    static class Service {
        @RateLimited(value = "service", cost = "#units")
        public void call(int units) {}

        @RateLimited("service")
        public Mono<String> later(String record) {
            return Mono.just(record);
        }
    }

    final List<String> handled = new CopyOnWriteArrayList<>();
    /** The records that the application's error handling gave up on. */
    final List<String> dead = new CopyOnWriteArrayList<>();
    /** Counts the calls that began, also those that a refusal then ended. */
    final AtomicInteger begun = new AtomicInteger();

    /** In the order of sending, in turn for each of so many partitions. */
    static List<String> records(int partitions, int each) {
        return IntStream.range(0, partitions * each)
                .mapToObj(i -> "%d-%02d".formatted(i % partitions, i / partitions))
                .toList();
    }

    /** Only the source's rule ever refuses. */
    NodeBuilder node(Source source, String limit) {
        NodeBuilder node = new NodeBuilder().bean("work", Work.class, this).with(Service.class);
        for (Source each : Source.values()) {
            String rule = "ratelimit.rules." + each.rule();
            node.set(rule + ".key=global", rule + ".limit=" + (each == source ? limit : "100000/s"));
        }
        return node.set("ratelimit.store=memory");
    }

    /** Boot's logging can't be set up by two threads at once. */
    static synchronized Node start(NodeBuilder node) {
        return node.plain();
    }

    static void throwIfRefused(RateLimiter limiter) {
        Decision decision = limiter.attempt("thrown").acquire();
        if (!decision.isAllowed()) {
            throw new RateLimitExceededException(decision);
        }
    }

    void awaitHandled(int count) {
        Waits.until(count + " are handled", () -> handled.stream().distinct().count() + dead.size() >= count);
    }
}
