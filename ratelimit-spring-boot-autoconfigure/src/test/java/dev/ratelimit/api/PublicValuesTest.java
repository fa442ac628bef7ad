package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.fasterxml.jackson.databind.MapperFeature;
import com.fasterxml.jackson.databind.SerializationFeature;
import dev.ratelimit.Attempt;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Grant;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitEvent;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.util.SerializationUtils;
import tools.jackson.databind.json.JsonMapper;

/** An application may return or log whatever the limiter gives it, so that shows the documented getters and nothing else. */
class PublicValuesTest {
    private static final String CALLER = "maria";
    private static final Map<Class<?>, List<String>> GETTERS = Map.of(
            Quota.class, List.of("rule", "policy", "limit", "remaining", "resetAt", "window", "violated"),
            Decision.class, List.of("allowed", "unavailable", "reason", "approximate", "quotas", "retryAfter"),
            Grant.class, List.of("id", "units", "left", "expiresAt"),
            Statement.class,
                    List.of(
                            "id",
                            "customer",
                            "start",
                            "end",
                            "allowance",
                            "used",
                            "creditUsed",
                            "overage",
                            "excess",
                            "reserved",
                            "adjusted",
                            "plan",
                            "days",
                            "creditLeft",
                            "final"),
            RateLimitEvent.class, List.of("type", "rule", "keyParts", "percent", "quota", "source", "timestamp"),
            RateLimitExceededException.class,
                    List.of("decision", "message", "localizedMessage", "cause", "stackTrace", "suppressed"),
            Attempt.class, List.of(),
            RateLimiter.class, List.of(),
            Billing.class, List.of());

    static class Limited {
        @RateLimited(value = "api", key = "#name")
        public void call(String name) {}
    }

    enum Library {
        JACKSON_2,
        JACKSON_3;

        String write(Object value) throws IOException {
            return this == JACKSON_3
                    ? JsonMapper.shared().writeValueAsString(value)
                    // Its module for Optional is not among the tests' libraries.
                    : com.fasterxml.jackson.databind.json.JsonMapper.builder()
                            .findAndAddModules()
                            .disable(MapperFeature.REQUIRE_HANDLERS_FOR_JAVA8_OPTIONALS)
                            .disable(SerializationFeature.FAIL_ON_EMPTY_BEANS)
                            .build()
                            .writeValueAsString(value);
        }
    }

    private static List<Object> valuesOf(Node node) {
        RateLimiter limiter = node.limiter();
        Attempt attempt = limiter.attempt("api").key(CALLER);
        Decision allowed = attempt.acquire();
        Decision refused = attempt.acquireAsync().join();
        RateLimitExceededException thrown = catchThrowableOfType(
                RateLimitExceededException.class, () -> node.bean(Limited.class).call(CALLER));
        RateLimitExceededException copied = SerializationUtils.clone(thrown);
        RateLimitEvent event = new RateLimitEvent(
                RateLimitEvent.Type.THRESHOLD,
                List.of(CALLER),
                80,
                allowed.getQuotas().get(0));
        Billing billing = node.bean(Billing.class);
        billing.grant("paid", CALLER, "gift", 5, null);
        Decision billed = limiter.attempt("paid").key(CALLER).reserve();
        RateLimiter lambda = (rule, key, cost) -> allowed;
        return List.of(
                limiter,
                attempt,
                lambda.attempt("api").key(CALLER),
                allowed,
                refused,
                attempt.peek(),
                billed,
                allowed.getQuotas().get(0),
                billed.getQuotas().get(0),
                thrown,
                thrown.getDecision(),
                copied,
                copied.getDecision(),
                copied.getDecision().getQuotas().get(0),
                event,
                event.getQuota(),
                billing,
                billing.statement("paid", CALLER),
                billing.grants("paid", CALLER).get(0));
    }

    @ParameterizedTest
    @EnumSource(Library.class)
    void eachShowsItsGettersAndNothingElse(Library library) throws IOException {
        try (Node node = StoreKind.MEMORY
                .withRules("""
                api: {limit: 1/day, plans: {secret: 9/day}}
                paid: {key: user, limit: 10/month, algorithm: fixed-window, billed: true, store: memory}
                """)
                .set("ratelimit.plan=claim:plan")
                .with(Limited.class)
                .plain()) {
            SoftAssertions softly = new SoftAssertions();
            for (Object value : valuesOf(node)) {
                String json = library.write(value);
                String name = value.getClass().getName();
                List<String> getters = GETTERS.entrySet().stream()
                        .filter(type -> type.getKey().isInstance(value))
                        .findFirst()
                        .orElseThrow()
                        .getValue();
                softly.assertThat(JsonMapper.shared().readTree(json).propertyNames())
                        .as(name)
                        .containsExactlyInAnyOrderElementsOf(getters);
                softly.assertThat(json).as(name).doesNotContain("secret");
                softly.assertThat(value.toString()).as(name).doesNotContain(CALLER, "secret");
            }
            softly.assertAll();
        }
    }
}
