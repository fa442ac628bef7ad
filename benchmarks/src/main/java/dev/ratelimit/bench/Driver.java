package dev.ratelimit.bench;

import dev.ratelimit.testing.Parallel;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.HdrHistogram.AtomicHistogram;
import org.HdrHistogram.Histogram;
import org.springframework.core.task.VirtualThreadTaskExecutor;
import org.springframework.util.Assert;

/** How a round keeps calls under way. */
@FunctionalInterface
interface Driver {

    /** Calls until the time is over, and gives the nanoseconds that the calls took. */
    Histogram call(Contender contender, int keys, long untilNanos);

    static Driver threads(int count) {
        return (contender, keys, untilNanos) ->
                sum(Parallel.map(count, count, thread -> loop(contender, keys, untilNanos)));
    }

    /** Needs Java 21 or later. */
    static Driver virtualThreads(int count) {
        Executor virtual = new VirtualThreadTaskExecutor();
        return (contender, keys, untilNanos) -> sum(Stream.generate(
                        () -> CompletableFuture.supplyAsync(() -> loop(contender, keys, untilNanos), virtual))
                .limit(count)
                .toList()
                .stream()
                .map(CompletableFuture::join)
                .toList());
    }

    /** One thread starts a call whenever fewer than so many are in flight. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callback takes both outcomes.
    static Driver inFlight(int count) {
        return (contender, keys, untilNanos) -> {
            Histogram nanos = new AtomicHistogram(TimeUnit.MINUTES.toNanos(1), 2);
            Semaphore places = new Semaphore(count);
            AtomicBoolean wrong = new AtomicBoolean();
            while (System.nanoTime() < untilNanos) {
                places.acquireUninterruptibly();
                long before = System.nanoTime();
                contender
                        .decideAsync()
                        .apply(ThreadLocalRandom.current().nextInt(keys))
                        .whenComplete((right, failure) -> {
                            if (failure != null || !right) {
                                wrong.set(true);
                            }
                            nanos.recordValue(System.nanoTime() - before);
                            places.release();
                        });
            }
            places.acquireUninterruptibly(count);
            Assert.state(!wrong.get(), () -> contender.name() + " gave the wrong answer");
            return nanos;
        };
    }

    private static Histogram loop(Contender contender, int keys, long untilNanos) {
        Histogram nanos = new Histogram(TimeUnit.MINUTES.toNanos(1), 2);
        ThreadLocalRandom random = ThreadLocalRandom.current();
        for (long before = System.nanoTime(); before < untilNanos; ) {
            Assert.state(contender.decide().test(random.nextInt(keys)), "A contender gave the wrong answer");
            long after = System.nanoTime();
            nanos.recordValue(after - before);
            before = after;
        }
        return nanos;
    }

    private static Histogram sum(List<Histogram> parts) {
        Histogram all = new Histogram(2);
        parts.forEach(all::add);
        return all;
    }
}
