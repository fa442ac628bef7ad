package dev.ratelimit.bench;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.springframework.util.Assert;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** A service that can be overloaded, on Tomcat or Netty. A call takes the milliseconds that it asks for, give or take half. */
final class SlowService implements AutoCloseable {
    static final int CONNECTIONS = 10;
    private static final double ROUNDS_PER_MILLI =
            IntStream.range(0, 50).mapToDouble(again -> roundsPerMilli()).max().orElseThrow();

    private final Semaphore connections = new Semaphore(CONNECTIONS, true);
    private final ExecutorService connectionThreads = Executors.newFixedThreadPool(CONNECTIONS);
    private final Node node;

    private volatile boolean stopped;

    /**
     * Real clients have processors of their own. Here the sender would starve among the server's threads, and then send
     * seconds of requests at once. So those threads get the lowest priority, which they inherit from their starter.
     */
    SlowService(Server server, NodeBuilder builder) {

        FutureTask<Node> start = new FutureTask<>(() -> {
            String thread =
                    Path.of("/proc/thread-self").toRealPath().getFileName().toString();
            Assert.state(
                    new ProcessBuilder("renice", "19", "-p", thread).start().waitFor() == 0, "renice failed");
            return builder.on(server)
                    .bean("service", Object.class, server == Server.NETTY ? new Reactive() : new Blocking())
                    .bareWeb();
        });
        new Thread(start).start();
        try {
            this.node = start.get();
        } catch (InterruptedException | ExecutionException e) {
            throw new IllegalStateException("The service did not start", e);
        }
    }

    @RestController
    final class Blocking {
        @GetMapping({"/cpu/quick", "/cpu/slow", "/cpu/checkout", "/inline"})
        String cpu(@RequestParam("ms") double millis) {
            return compute(millis);
        }

        @GetMapping({"/pool/query", "/pool/checkout"})
        String pool(@RequestParam("ms") double millis) throws InterruptedException {
            return query(millis);
        }

        @GetMapping({"/sleep/quick", "/sleep/slow"})
        String sleep(@RequestParam("ms") double millis) throws InterruptedException {
            TimeUnit.NANOSECONDS.sleep(nanosAround(millis));
            return "ok";
        }
    }

    @RestController
    final class Reactive {
        private final Scheduler onConnections = Schedulers.fromExecutorService(connectionThreads);

        @GetMapping({"/cpu/quick", "/cpu/slow", "/cpu/checkout"})
        Mono<String> cpu(@RequestParam("ms") double millis) {
            return Mono.fromCallable(() -> compute(millis)).subscribeOn(Schedulers.boundedElastic());
        }

        @GetMapping("/inline")
        Mono<String> onEventLoop(@RequestParam("ms") double millis) {
            return Mono.fromCallable(() -> compute(millis));
        }

        @GetMapping({"/pool/query", "/pool/checkout"})
        Mono<String> pool(@RequestParam("ms") double millis) {
            return Mono.fromCallable(() -> query(millis)).subscribeOn(onConnections);
        }

        @GetMapping({"/sleep/quick", "/sleep/slow"})
        Mono<String> sleep(@RequestParam("ms") double millis) {
            return Mono.delay(Duration.ofNanos(nanosAround(millis))).thenReturn("ok");
        }
    }

    private long nanosAround(double millis) {
        return stopped ? 0 : (long) (millis * 1e6 * ThreadLocalRandom.current().nextDouble(0.5, 1.5));
    }

    /** It counts rounds, since a virtual thread has no CPU clock. */
    private String compute(double millis) {
        double sum = 0;
        for (double left = (double) nanosAround(millis) / 1e6 * ROUNDS_PER_MILLI; left > 0 && !stopped; left--) {
            sum += oneRound();
        }
        return sum > 0 ? "ok" : "stopped";
    }

    private static double oneRound() {
        double sum = 0;
        for (int i = 1; i < 5000; i++) {
            sum += Math.sqrt(i + sum);
        }
        return sum;
    }

    private static double roundsPerMilli() {
        long startNanos = System.nanoTime();
        Assert.state(IntStream.range(0, 200).mapToDouble(round -> oneRound()).sum() > 0, "No work was done");
        return 200 * 1e6 / (double) (System.nanoTime() - startNanos);
    }

    private String query(double millis) {
        connections.acquireUninterruptibly();
        try {
            TimeUnit.NANOSECONDS.sleep(nanosAround(millis));
            return "ok";
        } catch (InterruptedException clientLeft) {
            Thread.currentThread().interrupt();
            return "cancelled";
        } finally {
            connections.release();
        }
    }

    Node node() {
        return node;
    }

    Semaphore connections() {
        return connections;
    }

    /** It ends the backlog, so that it doesn't weigh on the next run. */
    @Override
    public void close() {
        stopped = true;
        node.close();
        connectionThreads.shutdownNow();
        // Its threads have this service's priority only if this service started them.
        Schedulers.shutdownNow();
    }
}
