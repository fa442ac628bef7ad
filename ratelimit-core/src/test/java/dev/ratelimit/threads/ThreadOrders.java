package dev.ratelimit.threads;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntConsumer;
import java.util.logging.Level;
import java.util.logging.Logger;
import java.util.stream.Stream;
import kotlin.Unit;
import org.pastalab.fray.core.TestRunner;
import org.pastalab.fray.core.command.Configuration;
import org.pastalab.fray.core.command.ExecutionInfo;
import org.pastalab.fray.core.command.LambdaExecutor;
import org.pastalab.fray.core.command.NetworkDelegateType;
import org.pastalab.fray.core.command.SystemTimeDelegateType;
import org.pastalab.fray.core.randomness.ControlledRandom;
import org.pastalab.fray.core.randomness.RandomnessProvider;
import org.pastalab.fray.core.scheduler.POSScheduler;

/**
 * Runs a scenario many times under Fray, which lets one thread run at a time and may switch at each lock and each access
 * to a field. An exception on any thread fails the test, and so does a deadlock.
 *
 * <p>Time is simulated. Each step takes a few microseconds, and the clock jumps when all threads wait. The orders are
 * drawn from a seed: {@code -Dseed=N} gives others, and {@code -Dtimes=N} runs so many times more.
 */
public final class ThreadOrders {
    /** These tests need the JVM that {@code scripts/thread-orders} makes. */
    public static final String TAG = "thread-orders";

    private static final long STEP_NANOS = 5_000;
    // Ends a scenario in which a thread spins for good.
    private static final int MAX_STEPS = 1_000_000;
    // Most scenarios have an outage, which is logged.
    private static final Logger LOGS = Logger.getLogger("dev.ratelimit");

    private ThreadOrders() {}

    /** The scenario is given the number of its run, by which it can vary. */
    public static void explore(int orders, IntConsumer scenario) {
        if (!FrayAgent.isInstalled()) {
            throw new IllegalStateException("Run this test through scripts/thread-orders");
        }
        LOGS.setLevel(Level.OFF);
        AtomicInteger runs = new AtomicInteger();
        LambdaExecutor executor = new LambdaExecutor(() -> {
            scenario.accept(runs.getAndIncrement());
            return Unit.INSTANCE;
        });
        Throwable failure = new TestRunner(configurationOf(executor, orders * Integer.getInteger("times", 1))).run();
        if (failure != null) {
            throw new AssertionError("Run " + (runs.get() - 1) + ": " + failure, failure);
        }
    }

    /** Fray's annotation for JUnit takes no seed, and switches threads at no plain field. */
    private static Configuration configurationOf(LambdaExecutor executor, int orders) {
        Random seeds = new Random(Long.getLong("seed", 0));
        RandomnessProvider chance =
                () -> new ControlledRandom(new ArrayList<>(), new ArrayList<>(), new Random(seeds.nextLong()));
        return new Configuration(
                new ExecutionInfo(
                        executor, /* ignoreUnhandledExceptions= */ false, /* interleaveMemoryOps= */ true, MAX_STEPS),
                Path.of("target", "fray-report"),
                orders,
                /* timeout= */ Integer.MAX_VALUE,
                new POSScheduler(chance.getRandomness()),
                chance,
                /* fullSchedule= */ false,
                /* exploreMode= */ false,
                /* noExitWhenBugFound= */ true,
                /* isReplay= */ false,
                /* noFray= */ false,
                /* dummyRun= */ false,
                NetworkDelegateType.NONE,
                SystemTimeDelegateType.MOCK,
                STEP_NANOS,
                /* ignoreTimedBlock= */ false,
                /* sleepAsYield= */ false,
                /* resetClassLoader= */ false,
                /* redirectStdout= */ false,
                /* abortThreadExecutionAfterMainExit= */ true,
                /* resolveRacingOperationStackTraceHash= */ false,
                /* timelineCoverageType= */ null);
    }

    /** Runs each task on a thread of its own, and returns when all have ended. */
    public static void race(Runnable... tasks) {
        List<Thread> threads = Stream.of(tasks).map(Thread::new).toList();
        threads.forEach(Thread::start);
        try {
            for (Thread thread : threads) {
                thread.join();
            }
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    public static void sleepMillis(long millis) {
        try {
            Thread.sleep(millis);
        } catch (InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    /** Fails unless the future ends in so much simulated time, either way. */
    public static void awaitEnd(Future<?> future, long millis) {
        for (int waited = 0; !future.isDone(); waited++) {
            if (waited == millis) {
                throw new AssertionError("It has not ended in " + millis + " ms");
            }
            sleepMillis(1);
        }
    }
}
