package dev.ratelimit.internal.account;

import java.util.concurrent.Future;

/**
 * Parking and waking a thread costs more than a decision. When many threads decide in a loop, the answer has often come
 * by the time that each has had a turn. It is not for a request's thread: a web server loses more than it gains.
 */
final class Yielding {
    private static final int MAX_YIELDS = 4;
    // Beside threads that compute, each yield gives away a whole time slice.
    private static final long MAX_NANOS = 1_000_000;

    private Yielding() {}

    @SuppressWarnings("ThreadPriorityCheck") // Only speed depends on it.
    static void beforeParking(Future<?> answer) {
        long start = System.nanoTime();
        for (int i = 0; i < MAX_YIELDS && !answer.isDone() && System.nanoTime() - start < MAX_NANOS; i++) {
            Thread.yield();
        }
    }
}
