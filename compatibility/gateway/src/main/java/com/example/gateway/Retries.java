package com.example.gateway;

import static com.example.gateway.Gateway.expect;

import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.Assert;

/** Checks routes of the WebFlux gateway that have {@code Retry} on 429 ahead of {@code RateLimited}. */
final class Retries {
    private Retries() {}

    static void check(String[] arguments) {
        try (ConfigurableApplicationContext context =
                new SpringApplicationBuilder(Gateway.class).profiles("retries").run(arguments)) {
            ListAppender<ILoggingEvent> log = new ListAppender<>();
            log.start();
            ((Logger) LoggerFactory.getLogger(Logger.ROOT_LOGGER_NAME)).addAppender(log);

            aRequestThatEveryTryRefusesGetsOneWholeRefusal(context);
            aRetryThatFindsRoomIsServed(context);
            weightedRoutesHaveABucketEach(context);
            expect(
                    List.of(),
                    List.copyOf(log.list).stream()
                            .filter(event -> event.getThrowableProxy() != null)
                            .toList());
        }
    }

    private static void aRequestThatEveryTryRefusesGetsOneWholeRefusal(ConfigurableApplicationContext context) {
        expect(200, Gateway.send(context, "/hopeless", "a").join().statusCode());
        HttpResponse<String> refusal = Gateway.send(context, "/hopeless", "a").join();

        expect(429, refusal.statusCode());
        expect(3L, refusals(context, "once"));
        expect(List.of("application/problem+json"), refusal.headers().allValues("Content-Type"));
        expect(List.of("0"), refusal.headers().allValues("X-RateLimit-Remaining"));
        expect(1, refusal.headers().allValues("Retry-After").size());
        Assert.state(refusal.body().matches("\\{[^{}]*\"status\":429[^{}]*}"), refusal.body());
    }

    private static void aRetryThatFindsRoomIsServed(ConfigurableApplicationContext context) {
        CompletableFuture<HttpResponse<String>> coming;
        try (Decision slot = context.getBean(RateLimiter.class).attempt("slot").acquire()) {
            expect(true, slot.isAllowed());
            coming = Gateway.send(context, "/hopeful", "a");
            while (refusals(context, "slot") == 0 && !coming.isDone()) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
            }
        }
        HttpResponse<String> answer = coming.join();

        expect("200 k", answer.statusCode() + " " + answer.body());
        expect(List.of(), answer.headers().allValues("Retry-After"));
        expect(false, answer.headers().allValues("Content-Type").contains("application/problem+json"));
        // The rule that matches every path has charged the request once, however often it was tried.
        expect(
                99L,
                Gateway.left(context.getBean(RateLimiter.class).attempt("all").caller("route", "hopeful")));
    }

    private static void weightedRoutesHaveABucketEach(ConfigurableApplicationContext context) {
        long blue = Stream.generate(
                        () -> Gateway.send(context, "/weighted", "a").join())
                .limit(40)
                .filter(answer -> answer.headers().firstValue("Blue").isPresent())
                .count();
        RateLimiter limiter = context.getBean(RateLimiter.class);
        expect(100 - blue, Gateway.left(limiter.attempt("all").caller("route", "blue")));
        expect(60 + blue, Gateway.left(limiter.attempt("all").caller("route", "green")));
    }

    private static long refusals(ConfigurableApplicationContext context, String rule) {
        return (long) context
                .getBean(MeterRegistry.class)
                .find("ratelimit.decisions")
                .tags("rule", rule, "outcome", "refused")
                .functionCounters()
                .stream()
                .mapToDouble(FunctionCounter::count)
                .sum();
    }
}
