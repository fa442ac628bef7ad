package dev.ratelimit.internal.queue;

import org.springframework.context.SmartLifecycle;

/** Runs when the listeners' containers have been made and set up, and none has started. */
public record BeforeListenersStart(Runnable task) implements SmartLifecycle {
    @Override
    public void start() {
        task.run();
    }

    @Override
    public void stop() {}

    @Override
    public boolean isRunning() {
        return false;
    }

    @Override
    public int getPhase() {
        return Integer.MIN_VALUE;
    }
}
