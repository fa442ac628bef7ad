package dev.ratelimit.bench;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Two services on Tomcat that can be overloaded. A call takes its mean time, give or take half. */
@RestController
final class SlowService {
    static final int CONNECTIONS = 10;

    private static final double CPU_MILLIS = 16;
    private static final double QUERY_MILLIS = 80;

    private final Semaphore connections = new Semaphore(CONNECTIONS, true);
    private volatile boolean stopped;

    private static long nanosAround(double millis) {
        return (long) (millis * 1e6 * ThreadLocalRandom.current().nextDouble(0.5, 1.5));
    }

    @GetMapping("/cpu/**")
    String compute() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long until = threads.getCurrentThreadCpuTime() + nanosAround(CPU_MILLIS);
        double sum = 0;
        while (threads.getCurrentThreadCpuTime() < until && !stopped) {
            sum += IntStream.range(1, 5000).mapToDouble(Math::sqrt).sum();
        }
        return sum > 0 ? "ok" : "stopped";
    }

    @GetMapping("/pool/**")
    String query() throws InterruptedException {
        connections.acquire();
        try {
            TimeUnit.NANOSECONDS.sleep(stopped ? 0 : nanosAround(QUERY_MILLIS));
            return "ok";
        } finally {
            connections.release();
        }
    }

    Semaphore connections() {
        return connections;
    }

    /** Ends the backlog, so that it doesn't weigh on the next run. */
    void stop() {
        stopped = true;
    }
}
