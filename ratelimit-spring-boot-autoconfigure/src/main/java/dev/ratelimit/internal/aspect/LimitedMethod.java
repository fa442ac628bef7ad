package dev.ratelimit.internal.aspect;

import java.lang.reflect.Method;
import java.util.List;
import org.springframework.core.annotation.MergedAnnotations;

/** An annotated method of one bean class. It is made once, so its identity names the entrance. */
final class LimitedMethod {
    private final List<MethodLimit> limits;
    private final boolean handler;

    LimitedMethod(List<MethodLimit> limits, Method method) {
        this.limits = List.copyOf(limits);
        this.handler = MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY)
                .isPresent("org.springframework.web.bind.annotation.RequestMapping");
    }

    List<MethodLimit> limits() {
        return limits;
    }

    /** Whether it answers web requests. */
    boolean isHandler() {
        return handler;
    }
}
