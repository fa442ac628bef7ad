package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.rule.InvalidSettingException;
import java.lang.reflect.Method;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.util.ClassUtils;

/** An annotated method of one bean class. It is made once, so its identity names the entrance. */
public final class LimitedMethod implements Entrance.Annotated {
    private final List<MethodLimit> limits;
    private final boolean handler;
    private final @Nullable ReactiveAdapter stream;
    private final boolean settles;

    LimitedMethod(List<MethodLimit> limits, Method method) {
        if (!limits.isEmpty() && KotlinDetector.isSuspendingFunction(method)) {
            boolean bridged = ClassUtils.isPresent(
                    "kotlinx.coroutines.reactor.MonoKt", getClass().getClassLoader());
            checkKotlin("org.jetbrains.kotlinx:kotlinx-coroutines-reactor", bridged);
            checkKotlin("org.jetbrains.kotlin:kotlin-reflect", KotlinDetector.isKotlinReflectPresent());
        }
        this.limits = List.copyOf(limits);
        this.stream = limits.isEmpty() || !EventLoops.REACTOR ? null : LimitedStreams.adapterOfResult(method);
        this.settles = limits.stream().anyMatch(limit -> limit.settle() != null);
        this.handler = MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY)
                .isPresent("org.springframework.web.bind.annotation.RequestMapping");
    }

    /** Without these, Spring's proxy can't run a function that suspends. */
    private static void checkKotlin(String library, boolean isPresent) {
        if (!isPresent) {
            throw new InvalidSettingException(
                    "A function that suspends needs " + library + ".", "Add that dependency.");
        }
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
