package dev.ratelimit.internal.stores;

import dev.ratelimit.internal.background.Service;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.SmartLifecycle;
import org.springframework.context.event.ContextClosedEvent;

/**
 * Starts each service as its bean is made, since other beans may use the limiter while they start. Stops them in the
 * opposite order, after the web server has drained and before the application's Redis client stops.
 */
public final class LimiterLifecycle implements SmartLifecycle, ApplicationListener<ContextClosedEvent>, AutoCloseable {
    private final ApplicationContext context;
    private final Deque<Service> started = new ConcurrentLinkedDeque<>();
    private final List<Runnable> closingSteps = new CopyOnWriteArrayList<>();

    private volatile boolean running;
    private volatile boolean closing;

    public LimiterLifecycle(ApplicationContext context) {
        this.context = context;
    }

    public <T extends Service> T run(T service) {
        started.push(service);
        service.start();
        return service;
    }

    /** The step is taken before the web server drains. */
    public void whenClosing(Runnable step) {
        closingSteps.add(step);
    }

    @Override
    public void onApplicationEvent(ContextClosedEvent event) {
        if (event.getApplicationContext().equals(context)) {
            closing = true;
            closingSteps.forEach(Runnable::run);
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

            close();
        }
    }

    @Override
    public boolean isRunning() {
        return running;
    }

    /** Spring also calls this when a start-up fails half way. */
    @Override
    public void close() {
        for (Service service; (service = started.poll()) != null; ) {
            service.close();
        }
    }
}
