package dev.ratelimit.bench;

import dev.ratelimit.Attempt;
import dev.ratelimit.bench.Entrances.Case;
import dev.ratelimit.testing.Node;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.util.Assert;

/**
 * What a condition adds to a call, for {@link Entrances}. The header nearly fits its pattern at every position, which
 * is the worst case for a search, and fits only at its end.
 */
final class ConditionCalls {
    private ConditionCalls() {}

    static List<Case> of(Node node) {
        Attempt plain = attempt(node, "plain");
        Stream<Case> patterns = Stream.of(100, 1_000, 10_000, 100_000)
                .map(length -> of(
                        "A condition with *, on " + length + " characters",
                        plain,
                        attempt(node, "pattern").caller("header:User-Agent", "a".repeat(length - 1) + "b")));
        Case secret =
                of("A condition on a secret", plain, attempt(node, "secret").caller("header:X-Probe", "x".repeat(32)));
        return Stream.concat(Stream.of(secret), patterns).toList();
    }

    private static Attempt attempt(Node node, String rule) {
        return node.limiter().attempt(rule).caller("user", "ann");
    }

    private static Case of(String title, Attempt plain, Attempt conditional) {
        Assert.state(!conditional.acquire().getQuotas().isEmpty(), "The rule doesn't apply");
        return new Case(title, key -> serve(plain), key -> serve(conditional));
    }

    private static void serve(Attempt attempt) {
        Assert.state(attempt.acquire().isAllowed(), "A call was refused");
    }
}
