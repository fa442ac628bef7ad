package dev.ratelimit.simulation;

import dev.ratelimit.internal.billing.World;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;

/** Each public method stands in for the JDK's method of the same name, in the classes that {@link SimulatingLoader} loads. */
public final class SimulatedJdk {
    static World world;

    private SimulatedJdk() {}

    public static long nanoTime() {
        return world.now * 1000;
    }

    public static long nextLong(ThreadLocalRandom unused, long bound) {
        return world.random.nextLong(bound);
    }

    public static int nextInt(ThreadLocalRandom unused, int bound) {
        return world.random.nextInt(bound);
    }

    /** The other threads go on while this one waits. */
    public static Object join(CompletableFuture<?> future) {
        long end = world.now + World.SECOND;
        while (!future.isDone()) {
            if (world.now >= end) {
                throw new AssertionError("A background thread has waited for a second");
            }
            world.runNext();
        }
        return future.join();
    }
}
