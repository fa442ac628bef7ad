package dev.ratelimit.internal.queue;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.aspect.Pacer;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;

/**
 * Keeps a refused message with its listener until it is allowed, or the container stops. A broker counts each delivery,
 * and gives up on a message that comes back too often.
 *
 * @param atStop turns a refusal into what has the container return the message
 */
public record WaitInPlace(BooleanSupplier running, Function<RuntimeException, Throwable> atStop)
        implements MethodInterceptor {

    public <T> T around(Class<T> type, Object listener) {
        return Proxies.around(type, listener, this);
    }

    @Override
    public @Nullable Object invoke(MethodInvocation delivery) throws Throwable {
        Pacer.bind(running, () -> 0, false, false);
        try {
            while (true) {
                try {
                    return Pacer.runListener(((ProxyMethodInvocation) delivery).invocableClone());
                } catch (RuntimeException failure) {
                    Decision refusal = Pacer.refusalIn(failure);
                    if (refusal == null) {
                        throw failure;
                    }
                    if (!Objects.requireNonNull(Pacer.current()).backOff(refusal)) {
                        throw atStop.apply(failure);
                    }
                }
            }
        } finally {
            Pacer.unbind();
        }
    }
}
