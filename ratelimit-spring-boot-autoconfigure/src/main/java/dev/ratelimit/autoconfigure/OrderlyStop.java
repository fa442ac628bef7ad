package dev.ratelimit.autoconfigure;

import java.util.List;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;

/** Frees slots and returns leases after the web server has drained, and before the application's Redis client stops. */
final class OrderlyStop implements SmartLifecycle, ApplicationListener<ContextClosedEvent> {
    private final ApplicationContext context;
    private final List<Runnable> closers;
    private volatile boolean running;
    private volatile boolean closing;

    OrderlyStop(ApplicationContext context, List<Runnable> closers) {
        this.context = context;
        this.closers = closers;
    }

    @Override
    public void onApplicationEvent(ContextClosedEvent event) {
        if (event.getApplicationContext().equals(context)) {
            closing = true;
        }
    }

    @Override
    public int getPhase() {
        return 1;
    }

    @Override
    public void start() {
        running = true;
    }

    @Override
    public void stop() {
        running = false;
        // A context that is only paused, as between test classes, will start again.
        if (closing) {
            closers.forEach(Runnable::run);
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }
}
