package dev.ratelimit.bench;

import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.RedisCli;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import org.HdrHistogram.Histogram;
import org.springframework.util.Assert;

/** One contender's figures from one round. */
record Round(double perSecond, double p50Micros, double p99Micros, double redisCpuMicros, double redisCallsPer100) {
    static Round run(Contender contender, int threads, int keys, Duration length, List<RedisCli> servers) {
        double cpuBefore = cpuSeconds(servers);
        long callsBefore = scriptCalls(servers);
        long start = System.nanoTime();
        long end = start + length.toNanos();
        Histogram all = new Histogram(2);
        Parallel.map(threads, threads, thread -> {
                    Histogram nanos = new Histogram(TimeUnit.MINUTES.toNanos(1), 2);
                    ThreadLocalRandom random = ThreadLocalRandom.current();
                    for (long before = System.nanoTime(); before < end; ) {
                        Assert.state(
                                contender.decide().test(random.nextInt(keys)), "A contender gave the wrong answer");
                        long after = System.nanoTime();
                        nanos.recordValue(after - before);
                        before = after;
                    }
                    return nanos;
                })
                .forEach(all::add);
        double seconds = (System.nanoTime() - start) / 1e9;
        double decisions = (double) all.getTotalCount();
        return new Round(
                decisions / seconds,
                all.getValueAtPercentile(50) / 1e3,
                all.getValueAtPercentile(99) / 1e3,
                (cpuSeconds(servers) - cpuBefore) * 1e6 / decisions,
                (scriptCalls(servers) - callsBefore) * 100.0 / decisions);
    }

    static double cpuSeconds(List<RedisCli> servers) {
        return servers.stream()
                .mapToDouble(server -> server.info("used_cpu_sys:") + server.info("used_cpu_user:"))
                .sum();
    }

    private static long scriptCalls(List<RedisCli> servers) {
        return servers.stream()
                .mapToLong(server -> server.scriptCalls() + (long) server.info("cmdstat_eval:calls="))
                .sum();
    }
}
