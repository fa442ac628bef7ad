package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.aspect.Pacer;
import dev.ratelimit.internal.queue.ManualAcks;
import dev.ratelimit.internal.queue.Proxies;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.core.NativeDetector;
import org.springframework.kafka.listener.DelegatingMessageListener;
import org.springframework.kafka.listener.MessageListenerContainer;
import org.springframework.kafka.support.Acknowledgment;

/** Has a record go back also if its listener catches the refusal of a service that could wait no longer. */
public record CaughtRefusals(Object listener) implements MethodInterceptor {

    /** The container looks through a delegating listener, so it treats the proxy as it would the listener. */
    public static void handBackFrom(MessageListenerContainer container) {
        Object listener = container.getContainerProperties().getMessageListener();
        if (listener != null && !Proxies.has(listener, CaughtRefusals.class) && !NativeDetector.inNativeImage()) {
            ProxyFactory proxy = new ProxyFactory(listener);
            proxy.addInterface(DelegatingMessageListener.class);
            proxy.addAdvice(new CaughtRefusals(listener));
            container.setupMessageListener(proxy.getProxy());
        }
    }

    @Override
    public @Nullable Object invoke(MethodInvocation call) throws Throwable {
        return switch (call.getMethod().getName()) {
            case "getDelegate" -> listener;
            case "onMessage" -> {
                ManualAcks.guard(call, Acknowledgment.class);
                yield Pacer.runListener(call);
            }
            default -> call.proceed();
        };
    }
}
