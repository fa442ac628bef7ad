package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Attempt;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.internal.aspect.Pacer;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

/** Annotations that could silently do something other than they say. */
class AnnotationDefaultsTest {
    static class Weighted {
        @RateLimited(value = "work", cost = "5")
        public void run() {}
    }

    @Test
    void aCostThatNothingCouldChargeStopsStartUp() {
        NodeBuilder application =
                StoreKind.MEMORY.withRules("work: {limit: 2 concurrent}").with(Weighted.class);
        assertThatThrownBy(application::plain)
                .hasStackTraceContaining("Weighted.run")
                .hasStackTraceContaining("remove cost and settle");

        try (Node node = application
                .bean("limits", LimitResolver.class, request -> "5/day")
                .plain()) {
            Weighted weighted = node.bean(Weighted.class);
            weighted.run();
            assertThatThrownBy(weighted::run).isInstanceOf(RateLimitExceededException.class);
        }
    }

    @RestController
    static class Logins {
        @PostMapping("/swapped")
        @RateLimited(
                value = "login",
                key = {"#name", "ip"})
        public void swapped(@RequestBody String name) {
            throw new ResponseStatusException(HttpStatus.UNAUTHORIZED);
        }

        @RateLimited(value = "login", key = "#name")
        public void byNameAlone(String name) {}
    }

    @Test
    void aLoginKeyInAnotherOrderSharesTheRulesCount() {
        try (Node node = StoreKind.MEMORY
                .withRules("login: {match: /**, key: [ip, login-name], count: failed-logins, limit: 5/day}")
                .with(Logins.class)
                .bareWeb()) {
            assertThat(node.send("POST", "/swapped", "ann", "Content-Type", "text/plain")
                            .status())
                    .isEqualTo(401);

            Attempt ann =
                    node.limiter().attempt("login").caller("ip", "127.0.0.1").caller("login-name", "ann");
            Waits.until(
                    "the rule's own key has the failure",
                    () -> ann.peek().getQuotas().get(0).getRemaining() == 4);
            assertThat(node.warnings())
                    .filteredOn(text -> text.contains("counted apart"))
                    .singleElement()
                    .asString()
                    .contains("byNameAlone");
        }
    }

    static class Consumed {
        @RateLimited("work")
        public void run() {}
    }

    @Test
    void aListenerThatWaitsEarnsNoBan() {
        TestClock clock = new TestClock();
        try (Node node = StoreKind.MEMORY
                .withRules("work: {key: global, limit: 1/100ms, ban: 1h}")
                .clock(clock)
                .with(Consumed.class)
                .plain()) {
            Consumed service = node.bean(Consumed.class);
            AtomicInteger looks = new AtomicInteger();
            // The clock moves only while the listener waits, and by far less than the ban.
            Pacer.bind(
                    () -> {
                        clock.advance(Duration.ofMillis(100));
                        return looks.incrementAndGet() < 20;
                    },
                    () -> 0,
                    true,
                    false);
            try {
                service.run();
                service.run();
            } finally {
                Pacer.unbind();
            }
            assertThat(looks).hasPositiveValue();

            clock.advance(Duration.ofSeconds(1));
            service.run();
            assertThatThrownBy(service::run).isInstanceOf(RateLimitExceededException.class);
            clock.advance(Duration.ofSeconds(1));
            assertThatThrownBy(service::run)
                    .as("any other caller is still banned")
                    .isInstanceOf(RateLimitExceededException.class);
        }
    }
}
