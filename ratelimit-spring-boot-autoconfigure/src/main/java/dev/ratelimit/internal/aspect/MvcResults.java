package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.http.Failures;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import org.aopalliance.intercept.MethodInterceptor;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.aot.hint.MemberCategory;
import org.springframework.aot.hint.RuntimeHints;
import org.springframework.util.ClassUtils;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** Finds the end of the work behind Spring MVC's asynchronous return types. Loads only if Spring MVC is there. */
final class MvcResults {

    private MvcResults() {}

    /** Gives what to return in the result's place, or null if its work doesn't go on. */
    static @Nullable Object following(Object result, LimitedCall call) {
        if (result instanceof StreamingResponseBody body) {
            return following(body, call);
        }
        if (result instanceof WebAsyncTask<?> task) {
            return !call.method().settles()
                    ? task
                    : intercepted(task, "getCallable", invocation -> call.following(task.getCallable()));
        }
        if (result instanceof DeferredResult<?> deferred) {
            return call.endsWithRequest(deferred::getResult, () -> null) ? deferred : null;
        }
        if (result instanceof ResponseBodyEmitter emitter) {
            AtomicReference<@Nullable Object> last = new AtomicReference<>();
            AtomicReference<@Nullable Throwable> error = new AtomicReference<>();
            if (call.endsWithRequest(last::get, error::get)) {
                return call.method().settles() ? watched(emitter, last, error) : emitter;
            }
        }
        return null;
    }

    private static StreamingResponseBody following(StreamingResponseBody body, LimitedCall call) {
        return out -> {
            call.began();
            try {
                body.writeTo(out);
            } catch (Throwable e) {
                call.streamFailed(null, e);
                throw e;
            }
            call.streamCompleted(null);
        };
    }

    /**
     * Spring has no way to see what an emitter sends, so this stands between the emitter and the handler that Spring MVC
     * gives it. {@code SettleTest} fails if an upgrade changes those methods.
     */
    private static Object watched(
            ResponseBodyEmitter emitter,
            AtomicReference<@Nullable Object> last,
            AtomicReference<@Nullable Throwable> error) {
        return intercepted(emitter, "initialize", initializing -> {
            ProxyFactory handler = new ProxyFactory(requireNonNull(initializing.getArguments()[0]));
            handler.setProxyTargetClass(false);
            handler.addAdvice((MethodInterceptor) sending -> {
                if (sending.getMethod().getName().equals("completeWithError")) {
                    error.set((Throwable) sending.getArguments()[0]);
                }
                if (!sending.getMethod().getName().equals("send")) {
                    return sending.proceed();
                }
                try {
                    for (Object element : elementsIn(sending.getArguments()[0], emitter instanceof SseEmitter)) {
                        Object[] arguments = sending.getArguments().clone();
                        arguments[0] = element;
                        ((ProxyMethodInvocation) sending)
                                .invocableClone(arguments)
                                .proceed();
                        // Afterwards, since an element that could not be sent is not paid for.
                        Optional.ofNullable(dataIn(element, emitter instanceof SseEmitter))
                                .ifPresent(last::set);
                    }
                    return null;
                } catch (IOException e) {
                    if (Failures.isHangUp(e, false)) {
                        error.set(e);
                    }
                    throw e;
                }
            });
            initializing.getArguments()[0] = handler.getProxy(ResponseBodyEmitter.class.getClassLoader());
            return initializing.proceed();
        });
    }

    /** What an emitter was given before its handler returned comes as one set. Sent so, a hang-up would hide how far it got. */
    private static List<?> elementsIn(Object sent, boolean areEvents) {
        if (!isPieces(sent)) {
            return List.of(sent);
        }
        List<Set<Object>> elements = new ArrayList<>();
        boolean begins = true;
        for (Object piece : (Set<?>) sent) {
            if (begins) {
                elements.add(new LinkedHashSet<>());
            }
            elements.get(elements.size() - 1).add(piece);
            begins = !areEvents
                    || (((ResponseBodyEmitter.DataWithMediaType) piece).getData() instanceof String text
                            && text.endsWith("\n\n"));
        }
        return elements.isEmpty() ? List.of(sent) : elements;
    }

    private static boolean isPieces(@Nullable Object sent) {
        return sent instanceof Set<?> pieces
                && pieces.stream().allMatch(ResponseBodyEmitter.DataWithMediaType.class::isInstance);
    }

    /** An event comes in pieces, and its data is the piece after {@code data:}. */
    private static @Nullable Object dataIn(Object sent, boolean isEvent) {
        if (!isPieces(sent)) {
            return sent;
        }
        Object data = null;
        boolean dataIsNext = !isEvent;
        for (Object each : (Set<?>) sent) {
            Object piece = ((ResponseBodyEmitter.DataWithMediaType) each).getData();
            data = dataIsNext ? piece : data;
            dataIsNext = !isEvent
                    || (!dataIsNext
                            && piece instanceof String text
                            && text.stripTrailing().endsWith("data:"));
        }
        return data;
    }

    private static Object intercepted(Object target, String method, MethodInterceptor interceptor) {
        ProxyFactory proxy = new ProxyFactory(target);
        proxy.setProxyTargetClass(true);
        proxy.addAdvice((MethodInterceptor)
                invocation -> invocation.getMethod().getName().equals(method)
                        ? interceptor.invoke(invocation)
                        : invocation.proceed());
        return proxy.getProxy(target.getClass().getClassLoader());
    }

    /** A native image can't make a class. While AOT processing runs, Spring keeps those that are asked for. */
    static void prepareProxies(RuntimeHints hints) {
        for (Class<?> type : List.of(WebAsyncTask.class, ResponseBodyEmitter.class, SseEmitter.class)) {
            ProxyFactory proxy = new ProxyFactory();
            proxy.setTargetClass(type);
            proxy.setProxyTargetClass(true);
            proxy.getProxyClass(type.getClassLoader());
            hints.reflection().registerType(type, MemberCategory.INVOKE_DECLARED_METHODS);
        }
        Class<?> handler = ClassUtils.resolveClassName(
                ResponseBodyEmitter.class.getName() + "$Handler", ResponseBodyEmitter.class.getClassLoader());
        hints.proxies().registerJdkProxy(AopProxyUtils.completeJdkProxyInterfaces(handler));
        hints.reflection().registerType(handler, MemberCategory.INVOKE_DECLARED_METHODS);
    }
}
