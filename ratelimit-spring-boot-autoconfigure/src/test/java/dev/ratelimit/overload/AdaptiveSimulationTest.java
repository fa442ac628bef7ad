package dev.ratelimit.overload;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.store.Member;
import java.util.DoubleSummaryStatistics;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import java.util.function.DoublePredicate;
import java.util.function.DoubleToIntFunction;
import java.util.function.LongFunction;
import java.util.function.LongToDoubleFunction;
import java.util.function.ToDoubleBiFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Each service has workers whose calls take their mean time give or take half. {@code -Dseeds=N} runs the long form. */
@ParameterizedClass(name = "{0} workers, {1} ms, CPU-bound: {2}")
@CsvSource({"2,16,false", "10,80,false", "40,40,false", "2,16,true", "8,40,true"})
@Tag("tools")
class AdaptiveSimulationTest {
    private static final int SEEDS = Integer.getInteger("seeds", 2);
    private static final double MIXED_MILLIS = 0.9 * 5 + 0.1 * 500;
    private static final Member ONE_OFF = new Member(-1, 1, 0);

    private final int workers;
    private final double millis;
    private final double capacity;
    private final boolean cpuBound;

    AdaptiveSimulationTest(int workers, double millis, boolean cpuBound) {
        this.cpuBound = cpuBound;
        this.workers = workers;
        this.millis = millis;
        this.capacity = workers * 1000 / millis;
    }

    private Simulation service(
            long seed, DoubleToIntFunction workersAt, ToDoubleBiFunction<Random, Double> workMillis) {
        Simulation service = new Simulation(seed, 1, 1000, workersAt, workMillis);
        return cpuBound ? service.takingTurns() : service;
    }

    private Simulation adaptive(long seed) {
        return service(seed, at -> workers, (random, at) -> millis * (0.5 + random.nextDouble()));
    }

    private Simulation.Traffic load(double timesCapacity, @Nullable Member member) {
        return new Simulation.Traffic(member, at -> timesCapacity * capacity);
    }

    /** Prints the worst figure of all seeds, for the manual. */
    private double worst(String what, boolean lowest, LongToDoubleFunction figure) {
        DoubleSummaryStatistics all =
                LongStream.range(0, SEEDS).mapToDouble(figure).summaryStatistics();
        double worst = lowest ? all.getMin() : all.getMax();
        System.out.printf("Simulated, %d %s: %s %.4f%n", workers, cpuBound ? "processors" : "workers", what, worst);
        return worst;
    }

    /** Goodput over capacity, which no fixed limit can exceed, and p99 over the unloaded mean. */
    private void assertSettled(
            String what,
            LongFunction<Simulation> runs,
            double from,
            double to,
            double perSecond,
            double unloadedMillis) {
        Map<Long, Simulation> done = new HashMap<>();
        assertThat(worst(
                        what + ", goodput",
                        true,
                        seed -> done.computeIfAbsent(seed, runs::apply).goodput(from, to) / perSecond))
                .isGreaterThan(0.9);
        assertThat(worst(what + ", p99", false, seed -> done.get(seed).latencyMillis(0.99, from, to) / unloadedMillis))
                .isLessThan(5);
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 5, 10})
    void startedColdIntoOverloadItSettlesWithinTenSeconds(int times) {
        assertSettled(times + " times", seed -> adaptive(seed).run(25, load(times, null)), 10, 25, capacity, millis);
    }

    @ParameterizedTest
    @ValueSource(ints = {2, 5, 10})
    void criticalTrafficIsServed(int times) {
        assertThat(worst(
                        "critical at " + times + " times",
                        true,
                        seed -> adaptive(seed)
                                .run(
                                        30,
                                        load(0.2, new Member(0, 1, 0)),
                                        load(times / 2.0, new Member(0, 1, 1)),
                                        load(times / 2.0 - 0.2, new Member(0, 1, 2)))
                                .servedPart(0, 0, 30)))
                .isGreaterThan(0.995);
    }

    @Test
    void lowTrafficIsShedBeforeNormal() {
        Simulation run = adaptive(0).run(30, load(0.6, new Member(0, 1, 0)), load(5, new Member(0, 1, 1)));
        assertThat(run.servedPart(0, 10, 30)).isGreaterThan(0.99);
        assertThat(run.goodput(10, 30)).isGreaterThan(0.9 * capacity);
    }

    @Test
    void customersUnderTheirShareAreServedBesideAFlood() {
        assertThat(worst("quiet customers", true, seed -> {
                    Simulation run = adaptive(seed)
                            .run(
                                    40,
                                    load(10, new Member(1, 1, 0)),
                                    load(0.2, new Member(2, 1, 0)),
                                    load(0.2, new Member(3, 1, 0)),
                                    load(0.02, new Member(4, 1, 0)));
                    return IntStream.of(1, 2, 3)
                            .mapToDouble(quiet -> run.servedPart(quiet, 0, 40))
                            .min()
                            .orElseThrow();
                }))
                .isGreaterThan(0.99);
    }

    @Test
    void floodsSplitTheRestByWeight() {
        Simulation run = adaptive(0).run(40, load(8, new Member(1, 1, 0)), load(3, new Member(2, 3, 0)));
        assertThat(run.goodput(1, 10, 40) / run.goodput(10, 40)).isBetween(0.65, 0.85);
    }

    @Test
    void oneOffCallersBreakNeitherTheBoundNorTheLimit() {
        int seconds = (int) Math.ceil(100_000 / (20 * capacity));
        Simulation run = adaptive(0).run(Math.max(20, seconds), load(20, ONE_OFF));
        assertThat(run.pool().members()).isLessThanOrEqualTo(1024);
        assertThat(run.latencyMillis(0.99, 10, 20)).isLessThan(8 * millis);
    }

    private Simulation mixed(long seed) {
        return service(seed, at -> workers, (random, at) -> random.nextInt(10) == 0 ? 500 : 5);
    }

    @Test
    void aMixOfQuickAndSlowRoutesKeepsWorkingUnderOverload() {
        double perSecond = workers * 1000 / MIXED_MILLIS;
        assertThat(worst(
                        "mixed routes at 5 times, goodput",
                        true,
                        seed -> mixed(seed)
                                        .run(120, new Simulation.Traffic(null, at -> 5 * perSecond))
                                        .goodput(30, 120)
                                / perSecond))
                .isGreaterThan(0.7);
    }

    @Test
    void aHealthyMixOfQuickAndSlowRoutesIsLeftAloneAlsoAfterAnOverload() {
        double perSecond = workers * 1000 / MIXED_MILLIS;
        assertThat(worst(
                        "mixed routes, shed",
                        false,
                        seed -> 1
                                - mixed(seed)
                                        .run(600, new Simulation.Traffic(null, at -> 0.7 * perSecond))
                                        .servedPart(0, 0, 600)))
                .isLessThan(0.001);
        assertThat(worst(
                        "mixed routes after overload, shed",
                        false,
                        seed -> 1
                                - mixed(seed)
                                        .run(600, new Simulation.Traffic(null, at -> (at < 30 ? 5 : 0.7) * perSecond))
                                        .servedPart(0, 60, 600)))
                .isLessThan(0.01);
    }

    @Test
    void thirtyMinutesOfMildOverloadDoNotDrift() {
        Simulation run = adaptive(0).run(1800, load(1.2, null));
        assertThat(worst(
                        "limit, last five minutes over the first",
                        false,
                        seed -> run.meanLimit(1500, 1800) / run.meanLimit(20, 320)))
                .isBetween(0.9, 1.1);
        assertThat(worst(
                        "p99, last five minutes over the first",
                        false,
                        seed -> run.latencyMillis(0.99, 1500, 1800) / run.latencyMillis(0.99, 20, 320)))
                .isBetween(0.85, 1.15);
        assertThat(worst("1.2 times, p99", false, seed -> run.latencyMillis(0.99, 20, 1800) / millis))
                .isLessThan(5);
        // So near capacity, a queue this short sometimes runs dry, and sooner if its calls end together.
        assertThat(worst("1.2 times, goodput", true, seed -> run.goodput(20, 1800) / capacity))
                .isGreaterThan(cpuBound ? 0.8 : 0.85);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whenCapacityHalvesAndReturnsItSettlesWithinFiveSeconds(boolean losesWorkers) {
        DoublePredicate halved = at -> at >= 20 && at < 40;
        LongFunction<Simulation> runs = seed -> service(
                        seed,
                        at -> halved.test(at) && losesWorkers ? workers / 2 : workers,
                        (random, at) ->
                                millis * (0.5 + random.nextDouble()) * (halved.test(at) && !losesWorkers ? 2 : 1))
                .run(55, load(3, null));
        String how = losesWorkers ? "half the workers" : "twice the time";
        assertSettled(how, runs, 25, 35, capacity / 2, losesWorkers ? millis : 2 * millis);
        assertSettled(how + ", and back", runs, 45, 55, capacity, millis);
    }
}
