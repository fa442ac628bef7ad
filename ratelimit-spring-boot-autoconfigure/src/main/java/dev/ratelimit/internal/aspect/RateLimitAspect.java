package dev.ratelimit.internal.aspect;

import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.util.function.SingletonSupplier;

/** Wraps annotated methods. It is a plain advisor, so it needs no AspectJ and sees annotations on interfaces. */
@SuppressWarnings("serial") // Spring's advisors are serializable; this one is never serialized.
public final class RateLimitAspect extends StaticMethodMatcherPointcutAdvisor {

    /** After method security, and before a transaction takes a connection. */
    static final int ORDER = 1000;

    /** The advice is made at the first call, because advisors are created before ordinary beans. */
    public RateLimitAspect(Supplier<MethodInterceptor> advice) {
        Supplier<MethodInterceptor> once = SingletonSupplier.of(advice);
        setAdvice((MethodInterceptor) invocation -> once.get().invoke(invocation));
        setOrder(ORDER);
    }

    @Override
    public boolean matches(Method method, Class<?> targetClass) {
        return !Annotations.on(method, targetClass).isEmpty();
    }
}
