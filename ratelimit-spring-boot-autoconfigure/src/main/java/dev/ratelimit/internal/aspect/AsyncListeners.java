package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.StaticMethodMatcherPointcutAdvisor;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.KotlinDetector;
import org.springframework.core.annotation.MergedAnnotations;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * Spring Kafka acknowledges a record whose Mono or future fails, and Spring AMQP rejects its message. So such a listener never ends in a
 * refusal: it is called again later, and its message stays unacknowledged meanwhile.
 * It needs no annotation for this, since the refusal may be a service's.
 */
@SuppressWarnings("serial") // Spring's advisors are serializable; this one is never serialized.
public final class AsyncListeners extends StaticMethodMatcherPointcutAdvisor {
    private static final int CANNOT_BE_PROXIED = Modifier.FINAL | Modifier.PRIVATE | Modifier.STATIC;

    private final String library;
    private final BooleanSupplier applicationRuns;

    /** {@code library} is the package of the listeners' annotations. */
    public AsyncListeners(String library, ConfigurableApplicationContext application) {
        this.library = library;
        this.applicationRuns = application::isActive;

        setAdvice((MethodInterceptor) this::invoke);
        setOrder(RateLimitAspect.ORDER - 1);
    }

    @Override
    public boolean matches(Method method, Class<?> type) {
        return (method.getReturnType() == Mono.class || isFuture(method) || KotlinDetector.isSuspendingFunction(method))
                && (method.getModifiers() & CANNOT_BE_PROXIED) == 0
                && !Modifier.isFinal(type.getModifiers())
                && MergedAnnotations.from(method, MergedAnnotations.SearchStrategy.TYPE_HIERARCHY).stream()
                        .anyMatch(found -> found.getType().getName().startsWith(library));
    }

    private static boolean isFuture(Method method) {
        return method.getReturnType() == CompletableFuture.class;
    }

    private @Nullable Object invoke(MethodInvocation call) throws Throwable {
        Pacer consumer = Pacer.current();
        // Under @Async, this is not the consumer's thread.
        Pacer elsewhere = Pacer.neverWaiting(consumer == null ? applicationRuns : consumer.running());
        Mono<Object> first;
        try {
            first = attempt(call, consumer == null ? elsewhere : consumer.handingBack());
        } catch (RuntimeException failure) {
            if (Pacer.refusalIn(failure) == null) {
                throw failure;
            }
            first = Mono.error(failure);
        }
        Mono<Object> again = Mono.defer(() -> {
            try {
                return attempt(call, elsewhere);
            } catch (Throwable failure) {
                return Mono.error(failure);
            }
        });
        Mono<Object> work = first.doOnError(
                        failure -> Optional.ofNullable(consumer == null ? null : Pacer.refusalIn(failure))
                                .ifPresent(refusal -> requireNonNull(consumer).learnFrom(refusal)))
                .onErrorResume(failure -> PacedStream.whenToRetry(failure, elsewhere)
                        .then(again.retryWhen(PacedStream.later(elsewhere))));
        return isFuture(call.getMethod()) ? work.toFuture() : work;
    }

    private static Mono<Object> attempt(MethodInvocation call, Pacer pacer) throws Throwable {
        Object result = pacer.during(((ProxyMethodInvocation) call).invocableClone());
        if (result instanceof CompletableFuture<?> future) {
            return Mono.fromFuture(future);
        }
        return result instanceof Mono<?> mono
                ? mono.cast(Object.class).contextWrite(Context.of(Pacer.class, pacer))
                : Mono.justOrEmpty(result);
    }
}
