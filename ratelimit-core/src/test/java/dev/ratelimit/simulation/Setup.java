package dev.ratelimit.simulation;

import static dev.ratelimit.internal.billing.World.MILLI;
import static dev.ratelimit.internal.billing.World.SECOND;

import dev.ratelimit.internal.billing.World;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.FailurePolicy;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One rule, and the nodes that enforce it. Times are in microseconds.
 *
 * @param rate null if the rule has only a concurrency limit
 * @param slots zero if it has only a rate
 */
record Setup(
        @Nullable Rate rate,
        int slots,
        long maxWait,
        long ban,
        long lease,
        boolean isFair,
        FailurePolicy onFailure,
        int maxCost,
        int nodes,
        int maxWaiting,
        boolean remembersRefusals) {
    static final long TIMEOUT = 100 * MILLI;

    static Setup drawnFrom(World world) {
        boolean leases = world.oneIn(8);
        boolean isFair = !leases && world.oneIn(7);
        Algorithm algorithm = leases ? Algorithm.TOKEN_BUCKET : world.anyOf(List.of(Algorithm.values()));
        long period = world.anyOf(List.of(SECOND, 2 * SECOND, 5 * SECOND));
        long count = leases ? world.random.nextLong(100, 300) : world.random.nextLong(12, 60);
        long burst =
                algorithm == Algorithm.TOKEN_BUCKET && world.oneIn(2) ? world.random.nextLong(12, 2 * count) : count;
        boolean hasRate = leases || !world.oneIn(5);
        return new Setup(
                hasRate ? new Rate(algorithm, count, burst, period) : null,
                !hasRate || (!leases && world.oneIn(4)) ? world.random.nextInt(1, 9) : 0,
                world.anyOf(List.of(0L, 0L, 300 * MILLI, 2 * SECOND)),
                !leases && !isFair && world.oneIn(4) ? world.anyOf(List.of(700 * MILLI, 3 * SECOND)) : 0,
                leases ? world.anyOf(List.of(500 * MILLI, SECOND)) : 0,
                isFair,
                world.oneIn(2) ? FailurePolicy.LOCAL : world.anyOf(List.of(FailurePolicy.values())),
                world.oneIn(2) ? 1 : leases ? 2 : 4,
                world.random.nextInt(1, 4),
                world.oneIn(4) ? 6 : 100,
                !world.oneIn(4));
    }

    boolean uses(Algorithm algorithm) {
        return rate != null && rate.algorithm() == algorithm;
    }

    /** As an application would write it. */
    String limit() {
        return Stream.of(rate == null ? null : rate.text(), slots == 0 ? null : slots + " concurrent")
                .filter(Objects::nonNull)
                .collect(Collectors.joining(", "));
    }
}
