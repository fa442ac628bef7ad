package dev.ratelimit.internal.adaptive;

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * This JVM's processors, within its container's quota. An application's background threads are never taken for calls.
 */
public final class JvmProcessors implements Processors {
    // No thread dump is cheap enough to show virtual threads. They have one scheduler for the whole JVM.
    private static final AtomicInteger QUEUED_VIRTUAL_THREADS = new AtomicInteger();

    /** Nothing interrupts a virtual thread that computes, so the requests behind it would otherwise queue unseen. */
    @SuppressWarnings("ThreadPriorityCheck") // A virtual thread's yield does go to the back of the queue.
    static void queueIfVirtual(Thread current) {
        if (current.getClass().getName().equals("java.lang.VirtualThread")) {
            QUEUED_VIRTUAL_THREADS.incrementAndGet();
            Thread.yield();
            QUEUED_VIRTUAL_THREADS.decrementAndGet();
        }
    }

    @Override
    public int count() {
        return Runtime.getRuntime().availableProcessors();
    }

    @Override
    public int computing(Set<Long> entryThreadIds) {
        Thread[] threads = new Thread[Thread.activeCount()];
        long[] runnable = Arrays.stream(threads, 0, Thread.enumerate(threads))
                .filter(thread -> thread.getState() == Thread.State.RUNNABLE)
                .filter(thread -> entryThreadIds.contains(thread.getId()) || isReactors(thread))
                .mapToLong(Thread::getId)
                .toArray();
        // One that reads a socket is RUNNABLE too, but in native code. Without stack traces this stops no thread.
        return QUEUED_VIRTUAL_THREADS.get()
                + (int) Arrays.stream(ManagementFactory.getThreadMXBean().getThreadInfo(runnable))
                        .filter(thread -> thread != null
                                && thread.getThreadState() == Thread.State.RUNNABLE
                                && !thread.isInNative())
                        .count();
    }

    private static boolean isReactors(Thread thread) {
        return thread.getName().startsWith("boundedElastic-");
    }
}
