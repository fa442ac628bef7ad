package dev.ratelimit.api;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Waits take real time, so it is the subject here. */
class WaitingTest {

    /** Where decisions come from. */
    enum Setting {
        MEMORY,
        REDIS,
        POSTGRES,
        OUTAGE
    }

    private static Node start(Setting setting, String rules, String... properties) {
        NodeBuilder builder = setting == Setting.OUTAGE
                ? Node.withRules(rules)
                        .redis("redis://127.0.0.1:" + Ports.free())
                        .set("ratelimit.instances=1")
                : StoreKind.valueOf(setting.name()).withRules(rules);
        return builder.set(properties).plain();
    }

    private static Attempt patient(Node node, String rule) {
        return node.limiter().attempt(rule).key("k").maxWait(Duration.ofSeconds(30));
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void everyAlgorithmServesThoseWhoWaitAndRefusesTheHopelessAtOnce(Setting setting) {
        List<String> algorithms = Stream.of(Algorithm.values()).map(Text::spell).toList();
        String rules = algorithms.stream()
                .map(name -> "%1$s: {limit: 1/40ms, algorithm: %1$s}\n%1$s-slow: {limit: 1/day, algorithm: %1$s}\n"
                        .formatted(name))
                .collect(Collectors.joining());
        try (Node node = start(setting, rules)) {
            for (String rule : algorithms) {
                long start = System.nanoTime();
                List<Decision> served =
                        IntStream.range(0, 6).mapToObj(i -> patient(node, rule).acquireAsync()).toList().stream()
                                .map(CompletableFuture::join)
                                .toList();

                assertThat(served)
                        .as(rule)
                        .allMatch(Decision::isAllowed)
                        .allMatch(decision -> decision.isApproximate() == (setting == Setting.OUTAGE));
                assertThat(System.nanoTime() - start).as(rule).isGreaterThan(TimeUnit.MILLISECONDS.toNanos(4 * 40));
                assertThat(node.count("ratelimit.decisions", "rule", rule))
                        .as("each is counted once")
                        .isEqualTo(6);

                patient(node, rule + "-slow").acquire();
                assertThat(patient(node, rule + "-slow")
                                .maxWait(Duration.ofMillis(1))
                                .acquire()
                                .getReason())
                        .isEqualTo(Decision.Reason.LIMIT);
            }
        }
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void slotsGoToWaitersInOrderOfArrival(Setting setting) {
        try (Node node = start(setting, "r: {limit: 1 concurrent}")) {
            Decision running = patient(node, "r").acquire();
            assertThat(patient(node, "r")
                            .maxWait(Duration.ofMillis(60))
                            .acquire()
                            .getReason())
                    .isEqualTo(Decision.Reason.LIMIT);
            List<CompletableFuture<Decision>> line =
                    new ArrayList<>(List.of(patient(node, "r").acquireAsync()));
            Waits.sleep(Duration.ofMillis(100));
            IntStream.range(0, 5).forEach(i -> line.add(patient(node, "r").acquireAsync()));
            line.remove(2).cancel(false);

            while (!line.isEmpty()) {
                assertThat(line).noneMatch(CompletableFuture::isDone);
                running.close();
                running = line.remove(0).join();
                assertThat(running.isAllowed()).isTrue();
            }
            running.close();
        }
    }

    @ParameterizedTest
    @EnumSource(StoreKind.class)
    void aLineRefusesAtOnceWhoeverItCannotServeInTimeOrHasNoPlaceFor(StoreKind store) {
        TestClock clock = new TestClock();
        try (Node node = store.withRules("r: {limit: 1/10s}")
                .clock(clock)
                .set("ratelimit.max-waiting=6")
                .plain()) {
            patient(node, "r").acquire();
            CompletableFuture<Decision> first = patient(node, "r").acquireAsync();
            patient(node, "r").peek();
            CompletableFuture<Decision> second = patient(node, "r").acquireAsync();

            Decision tooLate =
                    patient(node, "r").maxWait(Duration.ofSeconds(25)).acquire();
            assertThat(tooLate.getRetryAfter().orElseThrow()).isBetween(Duration.ofSeconds(25), Duration.ofSeconds(30));
            CompletableFuture<Decision> third =
                    patient(node, "r").maxWait(Duration.ofHours(1)).acquireAsync();
            assertThat(patient(node, "r").maxWait(Duration.ofHours(1)).acquire().isAllowed())
                    .as("a caller may take half of the places")
                    .isFalse();

            clock.advance(Duration.ofSeconds(10));
            assertThat(first.join().isAllowed()).isTrue();
            assertThat(List.of(second, third)).noneMatch(CompletableFuture::isDone);
            node.close();
            assertThat(third.join().isAllowed()).as("a shutdown ends the wait").isFalse();
        }
    }

    @ParameterizedTest
    @CsvSource({"token-bucket, 10", "leaky-bucket, 10", "token-bucket, 1000"})
    void oneRulesWaitersGiveWayToAnothersAndAreNotBannedForIt(String algorithm, int places) {
        TestClock clock = new TestClock();
        try (Node node = StoreKind.MEMORY
                .withRules("flooded: {limit: 1/min burst 1, ban: 1h, algorithm: %s}\nhonest: {limit: 1/s}"
                        .formatted(algorithm))
                .clock(clock)
                .set("ratelimit.max-waiting=" + places)
                .plain()) {
            List<CompletableFuture<Decision>> flood = new ArrayList<>();
            for (String key : List.of("k", "other")) {
                Attempt attempt = patient(node, "flooded").key(key).maxWait(Duration.ofDays(1));
                attempt.acquire();
                IntStream.range(0, places / 2).forEach(i -> flood.add(attempt.acquireAsync()));
            }
            assertThat(flood).noneMatch(CompletableFuture::isDone);

            patient(node, "honest").acquire();
            CompletableFuture<Decision> honest = patient(node, "honest").acquireAsync();
            clock.advance(Duration.ofSeconds(1));

            assertThat(honest.join().isAllowed()).isTrue();
            Waits.until("one has lost its place", () -> flood.stream().anyMatch(CompletableFuture::isDone));
            assertThat(flood)
                    .filteredOn(CompletableFuture::isDone)
                    .singleElement()
                    .satisfies(lost -> assertThat(lost.join().getReason()).isEqualTo(Decision.Reason.LIMIT));
        }
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void aBanStartsOnlyWhenWaitingHasFailed(Setting setting) {
        try (Node node = start(
                setting, "r: {limit: 1/50ms, ban: 1h, max-wait: 30s}\nslow: {limit: 1/h, ban: 2h, max-wait: 1s}")) {
            assertThat(node.served(3, "r", "k")).isEqualTo(3);
            assertThat(node.served(1, "slow", "k")).isOne();
            assertThat(node.limiter().tryAcquire("slow", "k").getReason()).isEqualTo(Decision.Reason.BANNED);
        }
    }

    @ParameterizedTest
    @EnumSource(Setting.class)
    void aFailedWaitUnderABanTakesNoRoomFromThoseAhead(Setting setting) {
        try (Node node = start(setting, "r: {limit: 5/5h, ban: 1h}")) {
            patient(node, "r").cost(4).acquire();
            CompletableFuture<Decision> ahead =
                    patient(node, "r").cost(5).maxWait(Duration.ofDays(1)).acquireAsync();
            Waits.sleep(Duration.ofMillis(200));

            assertThat(patient(node, "r").acquire().getReason()).isEqualTo(Decision.Reason.LIMIT);
            assertThat(ahead).isNotDone();
            assertThat(node.limiter().tryAcquire("r", "k").isAllowed())
                    .as("the room is left, and no ban has begun")
                    .isTrue();
        }
    }

    @Test
    @Tag("tools")
    void twoThousandWaitersOnTwoNodesHoldNoThreadAndUseTheWholeRate() {
        NodeBuilder builder = StoreKind.REDIS.withRules("r: {limit: 100/s}").set("ratelimit.max-waiting=4000");
        try (Node one = builder.plain();
                Node other = builder.plain()) {
            int threadsBefore = Thread.activeCount();
            double callsBefore = SharedRedis.CLI.info("cmdstat_mget:calls=");
            long start = System.nanoTime();
            List<CompletableFuture<Long>> served = IntStream.range(0, 2000)
                    .mapToObj(i -> patient(i % 2 == 0 ? one : other, "r")
                            .maxWait(Duration.ofMinutes(2))
                            .acquireAsync()
                            .thenApply(decision -> decision.isAllowed() ? System.nanoTime() - start : -1))
                    .toList();
            assertThat(Thread.activeCount() - threadsBefore).isLessThan(10);

            double[] seconds = served.stream()
                    .mapToDouble(call -> call.join() / 1e9)
                    .sorted()
                    .toArray();
            assertThat(IntStream.range(0, 2000)).allMatch(i -> seconds[i] >= 0 && i + 1 <= 100 + 100 * seconds[i]);
            double used = 1900 / (100 * (seconds[1999] - seconds[0]));
            // Each of the first asks may have shared a script call with others, so all are added once more.
            double decisionsEach = (SharedRedis.CLI.info("cmdstat_mget:calls=") - callsBefore + 2000) / 2000;
            System.out.printf("They used %.3f of the rate, with at most %.2f decisions each.%n", used, decisionsEach);
            assertThat(used).isGreaterThan(0.95);
            assertThat(decisionsEach).isLessThan(3);
        }
    }

    @Test
    void waitersLeaveHalfOfASmallServersThreadsFree() {
        try (Node node = StoreKind.MEMORY
                .withRules("r: {limit: 1/10s}")
                .clock(new TestClock())
                .set("server.tomcat.threads.max=8")
                .plain()) {
            List<CompletableFuture<Decision>> calls = IntStream.range(0, 8)
                    .mapToObj(i -> patient(node, "r").key("k" + i))
                    .map(attempt -> {
                        attempt.acquire();
                        return attempt.acquireAsync();
                    })
                    .toList();
            assertThat(calls).filteredOn(call -> !call.isDone()).hasSize(4);
        }
    }
}
