package dev.ratelimit.bench;

import static dev.ratelimit.bench.Contender.API_KEYS;
import static org.springframework.boot.actuate.endpoint.SecurityContext.NONE;

import dev.ratelimit.bench.Entrances.Case;
import dev.ratelimit.internal.actuate.CallersEndpoint;
import dev.ratelimit.internal.actuate.RateLimitEndpoint;
import dev.ratelimit.testing.Node;
import java.util.List;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.util.Assert;

/** The actuator's operations, for {@link Entrances}. Their answers are not written as JSON. */
final class EndpointCalls {
    /** As many as one answer lists, with the one that is timed. */
    static final int MOST_OVERRIDES = 999;

    private static final String RULE = "operated";
    private static final String CALLER = "user=ann";

    private EndpointCalls() {}

    static List<Case> of(Node node, int overrides) {
        RateLimitEndpoint rules = node.bean(RateLimitEndpoint.class);
        CallersEndpoint callers = node.bean(CallersEndpoint.class);
        HealthIndicator health = node.context().getBean("rateLimitHealthIndicator", HealthIndicator.class);
        API_KEYS.subList(0, overrides).forEach(key -> override(rules, "user=" + key));
        return List.of(
                new Case("Endpoint: health", key -> health.health()),
                new Case("Endpoint: all rules", key -> rules.overview()),
                new Case("Endpoint: one rule", key -> ok(rules.inspect(RULE, null, null))),
                new Case("Endpoint: a caller under one rule", key -> ok(rules.inspect(RULE, CALLER, null))),
                new Case("Endpoint: a caller under all rules", key -> ok(callers.lookUp(CALLER, null, null, null))),
                new Case(
                        "Endpoint: a caller whom no rule counts",
                        key -> ok(callers.lookUp("ip=192.0.2.1&user=ann", null, null, null))),
                new Case("Endpoint: reset a caller", key -> ok(rules.remove(NONE, RULE, "usage", CALLER, null, null))),
                new Case("Endpoint: override, and remove that", key -> {
                    override(rules, CALLER);
                    ok(rules.remove(NONE, RULE, "override", CALLER, null, null));
                }),
                new Case("Endpoint: block, and lift that", key -> {
                    ok(callers.blockOrExempt(NONE, CALLER, null, "block", null, null, null));
                    ok(callers.lift(NONE, CALLER, null));
                }));
    }

    /** For an application with insight on. Each key has called once under the rule r. */
    static List<Case> ofInsight(Node node) {
        RateLimitEndpoint rules = node.bean(RateLimitEndpoint.class);
        CallersEndpoint callers = node.bean(CallersEndpoint.class);
        API_KEYS.forEach(key -> node.served(1, "r", key));
        return List.of(
                new Case(
                        "Endpoint with insight: top",
                        key -> ok(rules.report("r", "top", null, null, null, null, null, null, null))),
                new Case(
                        "Endpoint with insight: preview",
                        key -> ok(rules.report("r", "preview", null, null, null, null, null, null, "5/min"))),
                new Case(
                        "Endpoint with insight: a caller",
                        key -> ok(callers.lookUp("key=" + API_KEYS.get(key), null, null, null))));
    }

    private static void override(RateLimitEndpoint rules, String caller) {
        ok(rules.override(NONE, RULE, caller, "5/min", null, null, null, null));
    }

    private static void ok(WebEndpointResponse<?> response) {
        Assert.state(response.getStatus() == WebEndpointResponse.STATUS_OK, () -> "It answered " + response.getBody());
    }
}
