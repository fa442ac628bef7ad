package dev.ratelimit.region;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.region.Shares;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.math.BigInteger;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class SharesTest {
    @Test
    void fixedSharesSumToTheLimitExactly() {
        Random random = new Random(1);
        for (int i = 0; i < 500; i++) {
            Map<String, BigInteger> weights = IntStream.range(0, 1 + random.nextInt(7))
                    .boxed()
                    .collect(Collectors.toMap(
                            region -> "r" + region, region -> BigInteger.valueOf(1 + random.nextInt(100))));
            Limit whole = new Limit(random.nextLong(i % 2 == 0 ? 50 : Limit.MAX_COUNT), random.nextInt(1000), 1, 0);
            List<Limit> parts = weights.keySet().stream()
                    .map(region -> new Shares(region, weights).fixedPart(whole, region))
                    .toList();
            assertThat(parts.stream().mapToLong(Limit::count).sum()).isEqualTo(whole.count());
            assertThat(parts.stream().mapToLong(Limit::burst).sum()).isEqualTo(whole.burst());
        }
    }

    @ParameterizedTest
    @EnumSource
    void everyAlgorithmEnforcesItsRegionsShare(Algorithm algorithm) {
        NodeBuilder builder = Node.withRules(
                        "r: {scope: global, limit: [101/day, 10 concurrent], algorithm: " + algorithm + "}")
                .set("ratelimit.region.shares.eu=70%", "ratelimit.region.shares.US=30%");
        try (Node eu = builder.set("ratelimit.region.name=eu").plain();
                Node us = builder.set("ratelimit.region.name=us").plain()) {
            assertThat(eu.limiter().tryAcquire("r", "k").getQuotas())
                    .extracting(Quota::getLimit)
                    .containsExactly(71L, 7L);
            assertThat(us.limiter().tryAcquire("r", "k").getQuotas())
                    .extracting(Quota::getLimit)
                    .containsExactly(30L, 3L);
        }
    }
}
