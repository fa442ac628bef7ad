package dev.ratelimit.internal.queue;

import dev.ratelimit.internal.aspect.Pacer;
import java.lang.reflect.Proxy;
import java.util.Set;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.NativeDetector;
import org.springframework.util.ClassUtils;

/** Keeps a listener from acknowledging a message whose work a refusal has cut short, as it would in a {@code finally} block. */
public final class ManualAcks {
    private static final Set<String> ACKS = Set.of("acknowledge", "basicAck", "basicNack", "basicReject");

    private ManualAcks() {}

    /** Replaces the call's argument of this type, by which the listener acknowledges. */
    public static void guard(MethodInvocation call, Class<?> type) {
        Object[] arguments = call.getArguments();
        for (int i = 0; i < arguments.length && !NativeDetector.inNativeImage(); i++) {
            Object target = arguments[i];
            if (type.isInstance(target)) {
                arguments[i] = Proxy.newProxyInstance(
                        type.getClassLoader(),
                        ClassUtils.getAllInterfaces(target),
                        (proxy, method, values) -> Pacer.hasGivenUp() && ACKS.contains(method.getName())
                                ? null
                                : AopUtils.invokeJoinpointUsingReflection(target, method, values));
            }
        }
    }
}
