package dev.ratelimit.internal.aspect;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Claim;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Executor;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;

/** The annotation's entrance. */
public final class LimitingInterceptor implements MethodInterceptor {
    private final LimitedMethods methods;
    private final Rulebook rulebook;
    private final Claims claims;
    private final Origins origins;
    private final Executor callbacks;

    public LimitingInterceptor(
            LimitedMethods methods, Rulebook rulebook, Claims claims, Origins origins, Executor callbacks) {
        this.methods = methods;
        this.rulebook = rulebook;
        this.claims = claims;
        this.origins = origins;
        this.callbacks = callbacks;
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        Method method = invocation.getMethod();
        Object target = invocation.getThis();
        LimitedMethod limited =
                methods.of(method, target == null ? method.getDeclaringClass() : AopUtils.getTargetClass(target));
        Origin origin = origins.current();
        List<@Nullable Claim> owed = new ArrayList<>(limited.limits().size());
        for (MethodLimit limit : limited.limits()) {
            owed.add(limit.claim(rulebook, claims, invocation.getArguments(), origin.caller()));
        }
        Account account = origin.account();
        Entry entry = account.enter(limited, owed).await();
        if (!entry.isAllowed()) {
            if (limited.isHandler()) {
                account.handlerRefused();
            }
            throw new RateLimitExceededException(entry);
        }
        if (limited.isHandler()) {
            account.began();
        }
        origin.showQuotas();
        return new LimitedCall(invocation, limited, account, entry, callbacks).proceed();
    }
}
