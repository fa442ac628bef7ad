package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.engine.Admission;
import dev.ratelimit.internal.engine.Ticket;
import dev.ratelimit.internal.engine.Visit;
import java.lang.reflect.Method;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.http.HttpEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** Follows an admitted call to where its work really ends: its return, its future, or the end of its request. */
final class LimitedCall {

    private static final Log LOG = LogFactory.getLog(LimitedCall.class);
    private static final boolean WEB = ClassUtils.isPresent(
            "org.springframework.web.servlet.DispatcherServlet", LimitedCall.class.getClassLoader());

    private final MethodInvocation invocation;
    private final List<Guard> guards;
    private final Admission admission;
    private final Visit visit;

    LimitedCall(MethodInvocation invocation, List<Guard> guards, Admission admission, Visit visit) {
        this.invocation = invocation;
        this.guards = guards;
        this.admission = admission;
        this.visit = visit;
    }

    @Nullable
    Object proceed() throws Throwable {
        Object result;
        try {
            result = invocation.proceed();
        } catch (Throwable e) {
            admission.finish(true);
            throw e;
        }
        if (result instanceof CompletionStage<?> stage) {
            return follow(stage);
        }
        settle(result);
        boolean goesOn = WEB && Web.isAsync(result);
        boolean handler = WEB && Web.isHandler(invocation.getMethod());
        if (!goesOn) {
            // Before the response is written, so that the client's next request finds the slot free.
            admission.close();
        }
        if (!(goesOn || handler) || !visit.atEnd(admission::finish)) {
            admission.finish(WEB && Web.isFailure(result));
        }
        return result;
    }

    /** The caller gets a future that completes after the slots are freed, where the return type allows. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private Object follow(CompletionStage<?> work) {
        CompletableFuture<@Nullable Object> relay = new CompletableFuture<>();
        work.whenComplete((result, failure) -> {
            try {
                if (failure == null) {
                    settle(result);
                }
                admission.finish(failure != null || (WEB && Web.isFailure(result)));
            } finally {
                if (failure == null) {
                    relay.complete(result);
                } else {
                    relay.completeExceptionally(failure);
                }
            }
        });
        relay.whenComplete((result, failure) -> {
            if (relay.isCancelled() && work instanceof Future<?> future) {
                future.cancel(true);
            }
        });
        return invocation.getMethod().getReturnType().isInstance(relay) ? relay : work;
    }

    private void settle(@Nullable Object result) {
        for (Guard guard : guards) {
            MethodExpression expression = guard.settle();
            for (Ticket ticket : admission.tickets()) {
                try {
                    if (expression != null && ticket.rule().name().equals(guard.rule())) {
                        ticket.settle(expression.cost(invocation.getArguments(), result));
                    }
                } catch (IllegalStateException e) {
                    // The work is done, so throwing would only lose its result.
                    LOG.error("The estimate stays charged for " + invocation.getMethod() + ". " + e.getMessage(), e);
                }
            }
        }
    }

    /** Loads only if Spring MVC is there. */
    private static final class Web {
        private static final ReactiveAdapterRegistry REACTIVE = ReactiveAdapterRegistry.getSharedInstance();

        static boolean isHandler(Method method) {
            return AnnotatedElementUtils.hasAnnotation(method, RequestMapping.class);
        }

        static boolean isAsync(@Nullable Object result) {
            Object body = result instanceof HttpEntity<?> entity ? entity.getBody() : result;
            return body instanceof DeferredResult
                    || body instanceof Callable
                    || body instanceof WebAsyncTask
                    || body instanceof ResponseBodyEmitter
                    || body instanceof StreamingResponseBody
                    || (body != null && REACTIVE.getAdapter(body.getClass()) != null);
        }

        static boolean isFailure(@Nullable Object result) {
            return result instanceof ResponseEntity<?> response
                    && response.getStatusCode().isError();
        }
    }
}
