package dev.ratelimit.bench;

import dev.ratelimit.testing.RedisCli;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.DoubleSummaryStatistics;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import one.profiler.AsyncProfiler;

/** Runs contenders in interleaved rounds, so that a slow spell of the machine hits them all, and prints a table. */
final class Race {
    static final int ROUNDS = Integer.getInteger("rounds", 7);

    private static final boolean PEERS = Boolean.parseBoolean(System.getProperty("peers", "true"));
    private static final int WARM_UP_ROUNDS = Options.warmUpRounds(4);
    private static final int MAX_PAUSES = 50;
    private static final Duration LENGTH = Duration.ofMillis(1500);

    private Race() {}

    /** Gives the median decisions a second of each. With {@code -Dpeers=false}, only the first runs. */
    static Map<String, Double> run(
            String title, Driver driver, int keys, List<RedisCli> servers, Contender... contenders) throws Exception {
        Map<String, List<Round>> rounds = rounds(driver, keys, servers, contenders);
        List<Round> first = rounds.values().iterator().next();
        System.out.printf(
                "%n### %s%n%n| | Decisions/s (range) | p50 µs | p99 µs | Redis CPU µs | Scripts per 100 | Bytes allocated | First row ÷ this |%n|---|--:|--:|--:|--:|--:|--:|--:|%n",
                title);
        rounds.forEach((name, results) -> System.out.printf(
                Locale.ROOT,
                "| %s | %s | %,.1f | %,.0f | %.2f | %.3f | %,.0f | %.2f |%n",
                name,
                withRange(results, Round::perSecond),
                median(results, Round::p50Micros),
                median(results, Round::p99Micros),
                median(results, Round::redisCpuMicros),
                median(results, Round::redisCallsPer100),
                median(results, Round::allocatedBytes),
                median(
                        IntStream.range(0, ROUNDS).boxed().toList(),
                        round -> first.get(round).perSecond()
                                / results.get(round).perSecond())));
        Map<String, Double> medians = new LinkedHashMap<>();
        rounds.forEach((name, results) -> medians.put(name, median(results, Round::perSecond)));
        return medians;
    }

    /** Gives the rounds of each contender by its name, and closes them all. */
    static Map<String, List<Round>> rounds(Driver driver, int keys, List<RedisCli> servers, Contender... contenders)
            throws Exception {
        return rounds(LENGTH, driver, keys, servers, contenders);
    }

    static Map<String, List<Round>> rounds(
            Duration length, Driver driver, int keys, List<RedisCli> servers, Contender... contenders)
            throws Exception {
        Map<String, List<Round>> rounds = new LinkedHashMap<>();
        for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
            for (Contender contender : Arrays.copyOf(contenders, PEERS ? contenders.length : 1)) {
                Round result = Round.run(contender, driver, keys, length, servers);
                if (round >= 0) {
                    rounds.computeIfAbsent(contender.name(), name -> new ArrayList<>())
                            .add(result);
                } else {
                    letCompilerCatchUp();
                }
            }
        }
        profile(() -> Round.run(contenders[0], driver, keys, LENGTH.multipliedBy(4), servers));
        for (Contender contender : contenders) {
            contender.resources().close();
        }
        return rounds;
    }

    /** Under load the compiler gets so little of two cores that it lags for minutes. This waits until every JVM is idle. */
    static void letCompilerCatchUp() {
        Duration pause = Duration.ofMillis(100);
        for (int pauses = 0; pauses < MAX_PAUSES; pauses++) {
            long before = cpuNanos();
            Waits.sleep(pause);
            if (cpuNanos() - before < pause.toNanos() / 3) {
                return;
            }
        }
    }

    private static long cpuNanos() {
        return Stream.concat(
                        Stream.of(ProcessHandle.current()),
                        ProcessHandle.current().children())
                .flatMap(process -> process.info().totalCpuDuration().stream())
                .mapToLong(Duration::toNanos)
                .sum();
    }

    /** With -Dprofile=FILE, runs the work once more and writes its stacks there. */
    static void profile(Runnable work) throws IOException {
        String file = System.getProperty("profile");
        if (file != null) {
            AsyncProfiler.getInstance().execute("start," + System.getProperty("event", "event=itimer,interval=1ms"));
            work.run();
            AsyncProfiler.getInstance().execute("stop,collapsed,total,file=" + file);
        }
    }

    static <T> double median(List<T> results, ToDoubleFunction<T> figure) {
        return results.stream().mapToDouble(figure).sorted().toArray()[results.size() / 2];
    }

    /** The median of a ratio, with its quartiles. */
    static <T> String withMiddleHalf(List<T> results, ToDoubleFunction<T> ratio) {
        double[] all = results.stream().mapToDouble(ratio).sorted().toArray();
        return String.format(
                Locale.ROOT, "%.2f (%.2f–%.2f)", all[all.length / 2], all[all.length / 4], all[all.length * 3 / 4]);
    }

    static <T> String withRange(List<T> results, ToDoubleFunction<T> figure) {
        DoubleSummaryStatistics all = results.stream().mapToDouble(figure).summaryStatistics();
        return String.format(Locale.ROOT, "%,.0f (%,.0f–%,.0f)", median(results, figure), all.getMin(), all.getMax());
    }
}
