package dev.ratelimit.internal.adaptive;

import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Set;

/** This JVM's processors, within its container's quota. An application's background threads are never taken for calls. */
public final class JvmProcessors implements Processors {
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
        return (int) Arrays.stream(ManagementFactory.getThreadMXBean().getThreadInfo(runnable))
                .filter(thread ->
                        thread != null && thread.getThreadState() == Thread.State.RUNNABLE && !thread.isInNative())
                .count();
    }

    private static boolean isReactors(Thread thread) {
        return thread.getName().startsWith("boundedElastic-");
    }
}
