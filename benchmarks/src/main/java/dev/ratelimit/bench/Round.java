package dev.ratelimit.bench;

import dev.ratelimit.testing.RedisCli;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import javax.management.JMException;
import javax.management.ObjectName;
import org.HdrHistogram.Histogram;

/** One contender's figures from one round. */
record Round(
        double perSecond,
        double p50Micros,
        double p99Micros,
        double redisCpuMicros,
        double redisCallsPer100,
        double allocatedBytes) {
    static Round run(Contender contender, Driver driver, int keys, Duration length, List<RedisCli> servers) {
        double cpuBefore = cpuSeconds(servers);
        long callsBefore = scriptCalls(servers);
        long bytesBefore = allocatedSoFar();
        long start = System.nanoTime();
        Histogram all = driver.call(contender, keys, start + length.toNanos());
        long bytes = allocatedSoFar() - bytesBefore;
        double seconds = (System.nanoTime() - start) / 1e9;
        double decisions = (double) all.getTotalCount();
        return new Round(
                decisions / seconds,
                all.getValueAtPercentile(50) / 1e3,
                all.getValueAtPercentile(99) / 1e3,
                (cpuSeconds(servers) - cpuBefore) * 1e6 / decisions,
                (scriptCalls(servers) - callsBefore) * 100.0 / decisions,
                (double) bytes / decisions);
    }

    /** By name, since Java 17 has the attribute but not its method. */
    static long allocatedSoFar() {
        try {
            return (Long) ManagementFactory.getPlatformMBeanServer()
                    .getAttribute(new ObjectName(ManagementFactory.THREAD_MXBEAN_NAME), "TotalThreadAllocatedBytes");
        } catch (JMException e) {
            throw new IllegalStateException(e);
        }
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
