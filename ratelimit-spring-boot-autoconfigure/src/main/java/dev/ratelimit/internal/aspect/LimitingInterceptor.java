package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.lang.reflect.Method;
import java.util.concurrent.Executor;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.AopUtils;

/** The annotation's entrance. */
public record LimitingInterceptor(
        LimitedMethods methods,
        MethodEntrance entrance,
        Origins origins,
        Executor callbacks,
        OpenSettlements settlements)
        implements MethodInterceptor {
    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        Method method = invocation.getMethod();
        Object target = invocation.getThis();
        LimitedMethod limited =
                methods.of(method, target == null ? method.getDeclaringClass() : AopUtils.getTargetClass(target));
        if (limited.stream() != null) {
            return new LimitedStreams(this, limited, (ProxyMethodInvocation) invocation, origins.detach()).deferred();
        }
        EventLoops.warnIfCurrent(method, entrance.rulebook().warnings());
        Origin origin = origins.current();
        Account account = origin.account();
        Pacer pacer = Pacer.of(limited, origin, account);
        Entry entry = pacer != null && limited.isPaced()
                ? new PacedCall(entrance, limited, origin, account, pacer).await(invocation.getArguments())
                : entrance.await(limited, invocation.getArguments(), origin, account);
        Fallback fallback = MethodEntrance.admit(limited, entry, origin, account);
        try {
            return fallback != null
                    ? fallback.run(invocation, entry)
                    : new LimitedCall(invocation, limited, origin, account, entry, this).proceed(origin);
        } catch (Throwable e) {
            origin.throwing(e);
            throw e;
        }
    }
}
