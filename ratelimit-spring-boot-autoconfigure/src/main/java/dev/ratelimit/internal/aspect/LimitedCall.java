package dev.ratelimit.internal.aspect;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.http.HttpEntity;
import org.springframework.http.ResponseEntity;
import org.springframework.util.ClassUtils;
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
    private final LimitedMethod method;
    private final Account account;
    private final Entry entry;
    private final Executor callbacks;

    LimitedCall(MethodInvocation invocation, LimitedMethod method, Account account, Entry entry, Executor callbacks) {
        this.invocation = invocation;
        this.method = method;
        this.account = account;
        this.entry = entry;
        this.callbacks = callbacks;
    }

    @Nullable
    Object proceed() throws Throwable {
        Object result;
        try {
            result = invocation.proceed();
        } catch (Throwable e) {
            account.await(entry.ended(true));
            throw e;
        }
        if (result instanceof CompletionStage<?> stage) {
            return follow(stage);
        }
        CompletableFuture<?> settled = settle(result);
        boolean goesOn = WEB && Web.isAsync(result);
        boolean endsLater = (goesOn || method.isHandler()) && entry.awaitsOutcome() && account.endsWithRequest(entry);
        if (!endsLater) {
            settled = CompletableFuture.allOf(settled, entry.ended(WEB && Web.isFailure(result)));
        } else if (!goesOn) {
            // Before the response is written, so that the client's next request finds the slot free.
            settled = CompletableFuture.allOf(settled, entry.freeSlots());
        }
        account.await(settled);
        return result;
    }

    /** The caller gets a future that completes after the slots are freed, where the return type allows. */
    @SuppressWarnings("FutureReturnValueIgnored") // The callbacks take both outcomes.
    private Object follow(CompletionStage<?> work) {
        boolean amends = entry.awaitsOutcome() || method.limits().stream().anyMatch(limit -> limit.settle() != null);
        CompletableFuture<@Nullable Object> relay = new CompletableFuture<>();
        work.whenComplete((result, failure) -> {
            CompletableFuture<?> amended = failure != null
                    ? entry.ended(true)
                    : CompletableFuture.allOf(settle(result), entry.ended(WEB && Web.isFailure(result)));
            amended.whenCompleteAsync(
                    (done, ignored) -> {
                        if (failure == null) {
                            relay.complete(result);
                        } else {
                            relay.completeExceptionally(failure);
                        }
                    },
                    amended.isDone() ? Runnable::run : callbacks);
        });
        relay.whenComplete((result, failure) -> {
            if (relay.isCancelled() && work instanceof Future<?> future) {
                future.cancel(true);
            }
        });
        return amends && invocation.getMethod().getReturnType().isInstance(relay) ? relay : work;
    }

    private CompletableFuture<?> settle(@Nullable Object result) {
        CompletableFuture<?> settled = completedFuture(true);
        for (int position = 0; position < method.limits().size(); position++) {
            MethodExpression expression = method.limits().get(position).settle();
            try {
                if (expression != null && entry.paysFor(position)) {
                    settled = CompletableFuture.allOf(
                            settled, entry.settle(position, expression.cost(invocation.getArguments(), result)));
                }
            } catch (IllegalStateException e) {
                // The work is done, so throwing would only lose its result.
                LOG.error("The estimate stays charged for " + invocation.getMethod() + ". " + e.getMessage(), e);
            }
        }
        return settled;
    }

    /** Loads only if Spring MVC is there. */
    private static final class Web {
        private static final ReactiveAdapterRegistry REACTIVE = ReactiveAdapterRegistry.getSharedInstance();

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
