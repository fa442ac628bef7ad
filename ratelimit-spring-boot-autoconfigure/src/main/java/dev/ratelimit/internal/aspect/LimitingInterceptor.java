package dev.ratelimit.internal.aspect;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.engine.Admission;
import dev.ratelimit.internal.engine.CallContext;
import dev.ratelimit.internal.engine.Engine;
import java.lang.reflect.Method;
import java.util.List;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;

/** The annotation's entrance to the engine. */
public final class LimitingInterceptor implements MethodInterceptor {

    private final Engine engine;
    private final Guards guards;
    private final Supplier<CallContext> currentCall;

    public LimitingInterceptor(Engine engine, Guards guards, Supplier<CallContext> currentCall) {
        this.engine = engine;
        this.guards = guards;
        this.currentCall = currentCall;
    }

    @Override
    public @Nullable Object invoke(MethodInvocation invocation) throws Throwable {
        Method method = invocation.getMethod();
        Object target = invocation.getThis();
        List<Guard> applied =
                guards.of(method, target == null ? method.getDeclaringClass() : AopUtils.getTargetClass(target));
        CallContext call = currentCall.get();
        Admission admission = engine.admit(
                applied.stream()
                        .map(guard -> guard.charge(engine, invocation.getArguments(), call))
                        .toList(),
                call);
        if (!admission.isAllowed()) {
            throw new RateLimitExceededException(admission);
        }
        if (!admission.awaitsOutcome() && applied.stream().allMatch(guard -> guard.settle() == null)) {
            return invocation.proceed();
        }
        return new LimitedCall(invocation, applied, admission, call.visit()).proceed();
    }
}
