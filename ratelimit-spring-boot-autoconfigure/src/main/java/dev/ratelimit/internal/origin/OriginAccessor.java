package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.origin.Origins.Handover;
import io.micrometer.context.ContextRegistry;
import io.micrometer.context.ThreadLocalAccessor;
import org.jspecify.annotations.Nullable;

/** Lets Micrometer's context propagation carry the origin, as it does for task decorators and Reactor. */
public final class OriginAccessor implements ThreadLocalAccessor<Handover>, Service {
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
        return origins.key();
    }

    @Override
    public @Nullable Handover getValue() {
        // A thread that knows no caller gives null. An empty origin would replace the request's own in a context that
        // captures it.
        boolean isNobody = origins.carried() == null
                && !Origins.isRequest(origins.current())
                && Principals.user() == null
                && !Origins.isOfListener(origins.current());
        return isNobody ? null : new Handover(origins.detach(), origins.carried());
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
        ContextRegistry.getInstance().removeThreadLocalAccessor(key());
    }
}
