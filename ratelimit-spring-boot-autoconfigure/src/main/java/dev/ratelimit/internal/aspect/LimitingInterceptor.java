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

/**
 * The entrance for {@code @RateLimited}, which Spring's proxy calls in place of the annotated method.
 *
 * <p>For a method that returns a plain value or a future, it finds the current origin, has {@link MethodEntrance} put
 * the annotations' claims to that origin's account, and waits for the verdicts. A refused call runs its fallback or
 * throws. An allowed call goes to {@link LimitedCall}, which follows the work to its end. On a message listener's
 * thread, {@link PacedCall} waits for room in place of a refusal.
 *
 * <p>A method that returns a stream has done no work when it returns, so {@link LimitedStreams} decides for each
 * subscription. The origin is detached here for that, because the subscriber may be on any thread. On either path, the
 * method's body must not run before the call has been allowed.
 */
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
