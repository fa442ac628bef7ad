package dev.ratelimit.internal.queue;

import java.util.List;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.ProxyFactory;

/** Puts advice around the parts of a listener's container. A proxy fits each version of their interfaces. */
public final class Proxies {
    /** A native image must be told of each. */
    public static final List<String> INTERFACES = List.of(
            "org.springframework.kafka.listener.CommonErrorHandler",
            "org.springframework.kafka.listener.AfterRollbackProcessor",
            "org.springframework.kafka.listener.KafkaListenerErrorHandler",
            "org.springframework.kafka.listener.AcknowledgingShareConsumerAwareMessageListener",
            "org.springframework.jms.listener.SessionAwareMessageListener",
            "org.springframework.amqp.rabbit.listener.api.ChannelAwareMessageListener",
            "org.springframework.amqp.rabbit.listener.api.ChannelAwareBatchMessageListener");

    private Proxies() {}

    /** A target that has such advice stays as it is, since an application may be started again. */
    public static <T> T around(Class<T> type, Object target, MethodInterceptor advice) {
        if (has(target, advice.getClass())) {
            return type.cast(target);
        }
        ProxyFactory proxy = new ProxyFactory(type, advice);
        proxy.setTarget(target);
        return type.cast(proxy.getProxy(type.getClassLoader()));
    }

    public static boolean has(Object target, Class<?> advice) {
        return target instanceof Advised proxy
                && Stream.of(proxy.getAdvisors()).anyMatch(advisor -> advice.isInstance(advisor.getAdvice()));
    }
}
