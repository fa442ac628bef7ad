package dev.ratelimit.testing;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

public final class Parallel {
    private Parallel() {}

    /** Runs the task for each number below {@code count}, and gives the results in that order. */
    public static <T> List<T> map(int threads, int count, IntFunction<T> task) {
        ExecutorService pool = Executors.newFixedThreadPool(threads);
        try {
            return IntStream.range(0, count)
                    .mapToObj(i -> CompletableFuture.supplyAsync(() -> task.apply(i), pool))
                    .toList()
                    .stream()
                    .map(CompletableFuture::join)
                    .toList();
        } finally {
            pool.shutdownNow();
        }
    }

    public static long count(int threads, int count, IntPredicate task) {
        return map(threads, count, task::test).stream().filter(passed -> passed).count();
    }
}
