package dev.ratelimit.internal.origin;

import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.Advisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.DefaultPointcutAdvisor;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.scheduling.annotation.AsyncAnnotationAdvisor;
import org.springframework.util.function.SingletonSupplier;

/**
 * Carries the origin into {@code @Async} methods, whichever executor runs them. It stands on both sides of Spring's
 * advice: the two sides see the same invocation, on the calling thread and on the executor's.
 */
public record AsyncMethods(Supplier<Origins> origins) implements BeanPostProcessor {
    private static final String ATTRIBUTE = Origin.class.getName();

    /** The origins are looked up at the first call, because post-processors are created before ordinary beans. */
    public AsyncMethods {
        origins = SingletonSupplier.of(origins);
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof Advised proxy && !proxy.isFrozen()) {
            Advisor[] advisors = proxy.getAdvisors();
            for (int i = advisors.length - 1; i >= 0; i--) {
                if (advisors[i] instanceof AsyncAnnotationAdvisor async) {
                    proxy.addAdvisor(
                            i + 1, new DefaultPointcutAdvisor(async.getPointcut(), (MethodInterceptor) this::arrive));
                    proxy.addAdvisor(
                            i, new DefaultPointcutAdvisor(async.getPointcut(), (MethodInterceptor) this::depart));
                }
            }
        }
        return bean;
    }

    private @Nullable Object depart(MethodInvocation invocation) throws Throwable {
        ((ProxyMethodInvocation) invocation)
                .setUserAttribute(ATTRIBUTE, origins.get().detach());
        // The copy is made current here too, so that the executor's task decorator reuses it and makes no second one.
        return arrive(invocation);
    }

    private @Nullable Object arrive(MethodInvocation invocation) throws Throwable {
        Origin before = origins.get().carry((Origin) ((ProxyMethodInvocation) invocation).getUserAttribute(ATTRIBUTE));
        try {
            return invocation.proceed();
        } finally {
            origins.get().carry(before);
        }
    }
}
