package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.springframework.http.ResponseEntity;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;

class AnnotationTest {
    private static final TestClock CLOCK = new TestClock();

    @AutoClose
    private static final Node NODE = StoreKind.REDIS
            .withRules("""
            default: {limit: 1/min}
            loose: {match: /layered, limit: 100/min}
            same: {match: /same/filter, limit: 1/min}
            once: {match: /once, limit: 3/min}
            tokens: {limit: 100/min}
            failures: {limit: 1/min, count: failures}
            """)
            .set("search.limit=2/min")
            .clock(CLOCK)
            .with(Endpoints.class, OwnHandler.class, CatchAll.class, Service.class)
            .web();

    @Retention(RetentionPolicy.RUNTIME)
    @RateLimited(limit = "1/min")
    @interface Scarce {}

    interface Api {
        @RateLimited(limit = "1/min", key = "#name")
        void declaredOnInterface(String name);
    }

    static class Base {
        @RateLimited(limit = "1/min")
        public void inherited() {}
    }

    static class Service extends Base implements Api {
        @Override
        public void declaredOnInterface(String renamed) {}

        @RateLimited
        public void bare() {}

        @RateLimited("default")
        public void sameRule() {}

        @Scarce
        public void composed() {}

        @RateLimited(limit = "1/min", key = "#user")
        @RateLimited(limit = "2/min", key = "global")
        public void repeated(String user) {}

        @RateLimited(value = "tokens", key = "#org", cost = "#estimate", settle = "#result")
        public long generate(String org, @Nullable Object estimate, long used) {
            return used;
        }

        @RateLimited(value = "tokens", key = "#org", cost = "50", settle = "#result")
        public CompletableFuture<Long> generateLater(String org, CompletableFuture<Long> used) {
            return used;
        }

        @RateLimited("failures")
        public void attempt(boolean succeeds) {
            Assert.state(succeeds, "failed on purpose");
        }
    }

    @RestController
    static class Endpoints {
        @GetMapping("/layered")
        @RateLimited(limit = "${search.limit:10/min}", key = "ip")
        public String layered() {
            return "ok";
        }

        @GetMapping("/same/annotation")
        @RateLimited("same")
        public String same() {
            return "ok";
        }

        @GetMapping("/once")
        @RateLimited("once")
        public String once() {
            return "ok";
        }
    }

    @RestController
    static class OwnHandler {
        @GetMapping("/handled")
        @Scarce
        public String handled() {
            return "ok";
        }

        @ExceptionHandler
        ResponseEntity<String> handle(RateLimitExceededException refusal) {
            return ResponseEntity.status(418).body(refusal.getMessage());
        }
    }

    @RestControllerAdvice
    static class CatchAll {
        @ExceptionHandler(Exception.class)
        ResponseEntity<String> handle() {
            return ResponseEntity.internalServerError().build();
        }
    }

    private final Service service = NODE.bean(Service.class);

    @BeforeEach
    void refillEverything() {
        CLOCK.advance(Duration.ofDays(1));
    }

    private static List<Boolean> allowed(Runnable... calls) {
        return Stream.of(calls)
                .map(call -> {
                    try {
                        call.run();
                        return true;
                    } catch (RateLimitExceededException e) {
                        return false;
                    }
                })
                .toList();
    }

    private static long tokensLeft(String org) {
        return NODE.limiter().tryAcquire("tokens", org, 0).getQuotas().get(0).getRemaining();
    }

    @Test
    void headersComeFromTheTighterRuleAndARefusalRefundsTheFilter() {
        assertThat(Stream.generate(() -> NODE.get("/layered"))
                        .limit(3)
                        .map(reply ->
                                reply.status() + " " + reply.header("X-RateLimit-Limit") + " " + reply.remaining()))
                .containsExactly("200 2 1", "200 2 0", "429 2 0");
        assertThat(NODE.left("loose", "ip=127.0.0.1")).containsExactly(98L);
    }

    @Test
    void filterAndAnnotationGiveTheSameBytesDespiteACatchAllHandler() {
        NODE.get("/same/filter");
        Http.Reply filter = NODE.get("/same/filter");
        Http.Reply annotation = NODE.get("/same/annotation");
        assertThat(annotation.status()).isEqualTo(429);
        assertThat(annotation.body()).isEqualTo(filter.body());
        assertThat(annotation.headers().map())
                .usingRecursiveComparison()
                .ignoringFields("date")
                .isEqualTo(filter.headers().map());
    }

    @Test
    void aHandlerForOurExceptionWins() {
        assertThat(NODE.statuses(2, "/handled")).containsExactly(200, 418);
    }

    @Test
    void aRuleMetTwiceChargesOnce() {
        assertThat(NODE.statuses(4, "/once")).containsExactly(200, 200, 200, 429);
    }

    @Test
    void isFoundOnInterfacesSuperclassesAndComposedAnnotations() {
        assertThat(allowed(
                        () -> service.declaredOnInterface("a"),
                        () -> service.declaredOnInterface("b"),
                        () -> service.declaredOnInterface("a")))
                .containsExactly(true, true, false);
        assertThat(allowed(service::inherited, service::composed, service::inherited, service::composed))
                .containsExactly(true, true, false, false);
    }

    @Test
    void methodsThatNameOneRuleShareIt() {
        assertThat(allowed(service::bare, service::sameRule)).containsExactly(true, false);
    }

    @Test
    void repeatedAnnotationsStandOrFallTogether() {
        assertThat(allowed(Stream.of("a", "a", "b", "c")
                        .<Runnable>map(user -> () -> service.repeated(user))
                        .toArray(Runnable[]::new)))
                .containsExactly(true, false, true, false);
    }

    @Test
    void theRealCostReplacesTheEstimate() {
        service.generate("acme", 60, 10);
        assertThat(tokensLeft("acme")).isEqualTo(90);
        CompletableFuture<Long> used = new CompletableFuture<>();
        service.generateLater("acme", used);
        assertThat(tokensLeft("acme")).isEqualTo(40);
        used.complete(70L);
        assertThat(tokensLeft("acme")).isEqualTo(20);
    }

    @Test
    void aBadCostIsAnErrorAndNoFreePass() {
        for (Object cost : Arrays.asList(-1, null, "many", Double.NaN)) {
            assertThatThrownBy(() -> service.generate("acme", cost, 0))
                    .hasMessageContainingAll("'#estimate'", "must be a number");
        }
        service.generate("acme", 30, -5);
        assertThat(tokensLeft("acme")).as("a bad real cost leaves the estimate").isEqualTo(70);
    }

    @Test
    void anExceptionIsAFailure() {
        assertThat(allowed(() -> service.attempt(true), () -> service.attempt(true)))
                .containsOnly(true);
        assertThatThrownBy(() -> service.attempt(false)).hasMessage("failed on purpose");
        assertThat(allowed(() -> service.attempt(true))).containsOnly(false);
    }
}
