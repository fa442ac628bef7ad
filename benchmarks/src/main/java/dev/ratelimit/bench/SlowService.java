package dev.ratelimit.bench;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Path;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.springframework.util.Assert;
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

    /**
     * Real clients have processors of their own. Here the sender would starve among the server's threads, and then send
     * seconds of requests at once. So those threads get the lowest priority, which they inherit from their starter.
     */
    Node startOn(NodeBuilder builder) {
        FutureTask<Node> start = new FutureTask<>(() -> {
            String thread =
                    Path.of("/proc/thread-self").toRealPath().getFileName().toString();
            Assert.state(
                    new ProcessBuilder("renice", "19", "-p", thread).start().waitFor() == 0, "renice failed");
            return builder.bean("service", SlowService.class, this).bareWeb();
        });
        new Thread(start).start();
        try {
            return start.get();
        } catch (InterruptedException | ExecutionException e) {
            throw new IllegalStateException("The service did not start", e);
        }
    }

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
