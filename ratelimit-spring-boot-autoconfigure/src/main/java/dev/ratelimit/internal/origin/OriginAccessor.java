package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.background.Service;
import io.micrometer.context.ContextRegistry;
import io.micrometer.context.ThreadLocalAccessor;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** Lets Micrometer's context propagation carry the origin, as it does for task decorators and Reactor. */
public final class OriginAccessor implements ThreadLocalAccessor<OriginAccessor.Handover>, Service {
    /**
     * The library reads a value both to take it along and to put it back later.
     *
     * @param carried null on a request's own thread, which must not keep the copy
     */
    public record Handover(Origin detached, @Nullable Origin carried) {}

    // Each application context in a JVM has origins of its own.
    private final String key = "dev.ratelimit.origin." + UUID.randomUUID();
    private final Origins origins;

    public OriginAccessor(Origins origins) {
        this.origins = origins;
    }

    @Override
    public void start() {
        ContextRegistry.getInstance().registerThreadLocalAccessor(this);
    }

    @Override
    public String key() {
        return key;
    }

    @Override
    public Handover getValue() {
        return new Handover(origins.detach(), origins.carried());
    }

    @Override
    public void setValue(Handover value) {
        origins.carry(value.detached());
    }

    @Override
    public void setValue() {
        origins.carry(null);
    }

    @Override
    public void restore(Handover previous) {
        origins.carry(previous.carried());
    }

    @Override
    public void close() {
        ContextRegistry.getInstance().removeThreadLocalAccessor(key);
    }
}
