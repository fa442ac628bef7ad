package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.origin.EventLoops;
import java.lang.reflect.Method;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.annotation.MergedAnnotations;

/** An annotated method of one bean class. It is made once, so its identity names the entrance. */
final class LimitedMethod {
    private final List<MethodLimit> limits;
    private final boolean handler;
    private final @Nullable ReactiveAdapter stream;
    private final boolean settles;

    LimitedMethod(List<MethodLimit> limits, Method method) {
        this.limits = List.copyOf(limits);
        this.stream = limits.isEmpty() || !EventLoops.REACTOR ? null : LimitedStreams.adapterOfResult(method);
        this.settles = limits.stream().anyMatch(limit -> limit.settle() != null);
        this.handler = MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY)
                .isPresent("org.springframework.web.bind.annotation.RequestMapping");
    }

    List<MethodLimit> limits() {
        return limits;
    }

    /** Set if its work begins with a subscription: it returns a Mono, a Flux or a Flow, or it suspends. */
    @Nullable
    ReactiveAdapter stream() {
        return stream;
    }

    boolean settles() {
        return settles;
    }

    boolean settlesByResult() {
        return limits.stream()
                .anyMatch(limit -> limit.settle() != null && limit.settle().readsResult());
    }

    /** Whether it answers web requests. */
    boolean isHandler() {
        return handler;
    }
}
