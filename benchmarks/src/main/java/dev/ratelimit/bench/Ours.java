package dev.ratelimit.bench;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.util.function.IntFunction;
import org.springframework.util.Assert;

/** The public {@code RateLimiter}, from the auto-configuration, with metrics and the TimeLimiter on. */
final class Ours {
    /** Never refuses, and refills so slowly that a caller's state stays in Redis. */
    static final String ROOMY = "r: {limit: 1000/day burst 1000000000}";

    private Ours() {}

    static Contender on(String url, String name, String rules) {
        return of(name, Node.withRules(rules).redis(url), Contender.API_KEYS::get, true);
    }

    static Contender of(String name, NodeBuilder builder, IntFunction<String> keys, boolean allowed) {
        Node node = builder.plain();
        RateLimiter limiter = node.limiter();
        return new Contender(
                name,
                key -> limiter.tryAcquire("r", keys.apply(key)).isAllowed() == allowed,
                key -> limiter.attempt("r")
                        .key(keys.apply(key))
                        .acquireAsync()
                        .thenApply(decision -> decision.isAllowed() == allowed),
                () -> close(node));
    }

    static boolean acquireAndClose(RateLimiter limiter, String key) {
        try (Decision decision = limiter.tryAcquire("r", key)) {
            return decision.isAllowed();
        }
    }

    static void close(Node node) {
        try (node) {
            Assert.state(
                    node.count("ratelimit.fallbacks") == 0,
                    "Some decisions came from the fallback, so the run is void");
        }
    }
}
