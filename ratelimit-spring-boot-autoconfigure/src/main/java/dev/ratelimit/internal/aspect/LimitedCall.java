package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.util.ClassUtils;

/** Follows an admitted call to where its work really ends, and settles it there. */
@SuppressWarnings("FutureReturnValueIgnored") // Amendments don't fail, and only a blocking caller waits for them.
final class LimitedCall {
    private static final Log LOG = LogFactory.getLog(LimitedCall.class);
    private static final boolean WEB = isPresent("org.springframework.http.ResponseEntity");
    private static final boolean MVC = isPresent("org.springframework.web.servlet.DispatcherServlet");

    /** A stream that holds a reservation. Another thread may be settling it just as the node stops. */
    private record Reserving(Supplier<@Nullable Object> last, CompletableFuture<Boolean> stored) {}

    private final MethodInvocation invocation;
    private final LimitedMethod method;
    private final Account account;
    private final Entry entry;
    private final LimitingInterceptor interceptor;
    private final AtomicBoolean settled = new AtomicBoolean();
    private volatile CompletableFuture<?> amendments = completedFuture(true);
    private volatile Outcome outcome = Outcome.RETURNED;
    private volatile boolean endsWithRequest;
    private volatile boolean hasBegun;
    private volatile @Nullable Reserving reserving;

    LimitedCall(
            MethodInvocation invocation,
            LimitedMethod method,
            Account account,
            Entry entry,
            LimitingInterceptor interceptor) {
        this.invocation = invocation;
        this.method = method;
        this.account = account;
        this.entry = entry;
        this.interceptor = interceptor;
    }

    private static boolean isPresent(String className) {
        return ClassUtils.isPresent(className, LimitedCall.class.getClassLoader());
    }

    /** Runs the body on this thread. */
    @Nullable
    Object proceed(Origin origin) throws Throwable {
        try {
            if (method.role() == LimitedMethod.Role.GRPC_HANDLER
                    && (entry.awaitsOutcome() || entry.holdsEstimate())
                    && endsWithRequest(() -> null, () -> null)) {
                return invocation.proceed();
            }
            return returned(invocation.proceed(), invocation.getMethod().getReturnType());
        } catch (Throwable e) {
            failed(e, (entry.countsOutcome() || method.settles()) && origin.hasLostClient());
            throw e;
        } finally {
            account.await(amendments);
        }
    }

    /** Whether anything depends on how or when the work ends. */
    boolean hasConsequences() {
        return method.settles() || entry.awaitsOutcome();
    }

    /** For a call that has no consequences, and so need not be followed to its end. */
    void endUnfollowed() {
        send(entry.ended(outcome));
    }

    LimitedMethod method() {
        return method;
    }

    /** Gives the result, or if its work goes on, a stand-in of the given type that reports the end. */
    @Nullable
    Object returned(@Nullable Object result, Class<?> type) {
        if (!hasConsequences()) {
            endUnfollowed();
            return result;
        }
        if (result instanceof CompletionStage<?> stage) {
            return follow(stage, type);
        }
        boolean isResponse = WEB && Responses.isOne(result);
        outcome = isResponse ? Responses.outcomeOf(requireNonNull(result)) : outcome;
        Object body = isResponse ? Responses.bodyOf(requireNonNull(result)) : result;
        Object standIn = body == null ? null : following(body);
        if (standIn == null) {
            settle(result, null, false);
            end();
            return result;
        }
        Object whole = isResponse ? Responses.withBody(requireNonNull(result), standIn) : standIn;
        if (!endsWithRequest) {
            // In case nothing ever runs the stand-in.
            endsWithRequest = (entry.awaitsOutcome() || (method.isHandler() && entry.holdsEstimate()))
                    && account.endsWithRequest(entry, ended -> releaseIfNeverBegun());
        }
        if (!endsWithRequest && (method.isHandler() ? account.hasEnded() : account.wasCutShort())) {
            // Its client has left meanwhile, so nothing will.
            cutShort(null);
        }
        if (type.isInstance(whole)) {
            return whole;
        }
        settle(result, null, false);
        if (!endsWithRequest) {
            end();
        }
        return result;
    }

    /** Null if the value is all that there is to the work. */
    private @Nullable Object following(Object body) {
        // First, since Reactor makes a stream of one value a Callable too.
        Object standIn = EventLoops.REACTOR ? LimitedStreams.following(body, this) : null;
        if (standIn == null && body instanceof Callable<?> task) {
            return following(task);
        }
        return standIn == null && MVC ? MvcResults.following(body, this) : standIn;
    }

    Callable<@Nullable Object> following(Callable<?> task) {
        return () -> {
            began();
            try {
                return returned(task.call(), Object.class);
            } catch (Throwable e) {
                failed(e);
                throw e;
            } finally {
                account.await(amendments);
            }
        };
    }

    /** The caller gets a future that completes after the slots are freed, where the return type allows. */
    private Object follow(CompletionStage<?> work, Class<?> type) {
        CompletableFuture<@Nullable Object> relay = new CompletableFuture<>();
        work.whenComplete((result, failure) -> {
            Object value = failure == null ? returned(result, Object.class) : null;

            if (failure != null) {
                failed(failure);
            }
            amendments.whenCompleteAsync(
                    (done, ignored) -> {
                        if (failure == null) {
                            relay.complete(value);
                        } else {
                            relay.completeExceptionally(failure);
                        }
                    },
                    amendments.isDone() ? Runnable::run : interceptor.callbacks());
        });
        relay.whenComplete((result, failure) -> {
            if (relay.isCancelled() && work instanceof Future<?> future) {
                future.cancel(true);
            }
        });
        return type.isInstance(relay) ? relay : work;
    }

    /** The stand-in's work begins, and will report its own end. */
    void began() {
        hasBegun = true;
    }

    /** The work is a stream, whose last element so far the supplier gives. */
    void streams(Supplier<@Nullable Object> last) {
        if (method.settles() && entry.holdsEstimate() && reserving == null && !settled.get()) {
            reserving = new Reserving(last, new CompletableFuture<>());
            interceptor.streams().add(this);
        }
    }

    CompletableFuture<?> settleAtStop() {
        Reserving stream = requireNonNull(reserving);
        Object last = stream.last().get();
        settle(last instanceof Throwable ? null : last, givenUp(), true);
        return stream.stored();
    }

    /** A stop looks like a hang-up to a stream, but must not bill its estimate. */
    private @Nullable Throwable errorOfCut() {
        return entry.holdsEstimate() && interceptor.streams().isClosing() ? givenUp() : null;
    }

    private static Throwable givenUp() {
        return new CancellationException("The server gave the request up");
    }

    /** Nothing else would end the reservation. If the work begins after all, its settlement is still charged. */
    private void releaseIfNeverBegun() {
        for (int position = 0;
                !hasBegun && !settled.get() && position < method.limits().size();
                position++) {
            send(entry.settleUnknown(position, true));
        }
    }

    /** For work whose only sign of its end is that of its request. Returns false outside one. */
    boolean endsWithRequest(Supplier<@Nullable Object> result, Supplier<@Nullable Throwable> error) {
        streams(result);
        endsWithRequest = account.endsWithRequest(entry, ended -> {
            Object last = result.get();
            Throwable failure = last instanceof Throwable thrown ? thrown : error.get();
            if (failure == null && ended.isFailure() && !(WEB && Responses.isOne(last))) {
                failure = new IllegalStateException("The request failed with the status " + ended.status());
            }
            if (last instanceof Throwable thrown) {
                settleWithoutResult(thrown, isHangUp(thrown));
            } else {
                settle(
                        last,
                        failure == null ? null : ended.isCutShort() || isHangUp(failure) ? errorOfCut() : failure,
                        true);
            }
        });
        return endsWithRequest;
    }

    /** The work gave no result. */
    void failed(Throwable failure) {
        failed(failure, false);
    }

    private static boolean isHangUp(Throwable failure) {
        // Reactor and Spring MVC interrupt work whose client has left.
        boolean interrupted = Thread.currentThread().isInterrupted()
                || NestedExceptionUtils.getMostSpecificCause(failure) instanceof InterruptedException;
        return interrupted || (WEB && Failures.isHangUp(failure, false));
    }

    private void failed(Throwable failure, boolean clientLeft) {
        boolean hungUp = clientLeft || isHangUp(failure);
        Throwable cause =
                failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
        settleWithoutResult(cause, hungUp);
        outcome = hungUp ? Outcome.CUT_SHORT : Outcome.failed(WEB ? Failures.statusOf(failure) : 500);
        Outcome.Login login = WEB && !hungUp && entry.guardsLogin() ? Failures.loginIn(failure) : Outcome.Login.UNSEEN;
        outcome = outcome.with(login);
        // Only the response shows what the application's exception handlers make of it.
        if (login == Outcome.Login.UNSEEN && (hungUp || method.isHandler() || entry.readsStatus())) {
            end();
        } else {
            send(entry.ended(outcome));
        }
    }

    void streamEnded(@Nullable Object last, @Nullable Throwable failure) {
        settle(
                last,
                failure == null ? null : isHangUp(failure) || account.wasCutShort() ? errorOfCut() : failure,
                true);
        if (failure == null) {
            end();
        } else {
            failed(failure);
        }
    }

    /** The subscriber left. If they had been given anything, the work was no failure. */
    void cutShort(@Nullable Object last) {
        if (last == null) {
            settleCancelled(true);
        } else {
            settle(last, errorOfCut(), true);
        }
        finish(last == null ? Outcome.CUT_SHORT : outcome);
    }

    /** A handler's outcome is its response's. Its slot is freed before that is written, for the client's next request. */
    private void end() {
        boolean later = endsWithRequest
                || (method.isHandler() && entry.countsOutcome() && account.endsWithRequest(entry, null));
        if (later) {
            send(entry.freeSlots());
        } else {
            finish(outcome);
        }
    }

    /** A handler whose request is over has no response that would show its status. */
    private void finish(Outcome own) {
        boolean unseen = method.isHandler() && account.hasEnded();
        send(entry.ended(!unseen ? own : account.wasCutShort() ? Outcome.CUT_SHORT : own.provingNothing()));
    }

    private synchronized void send(CompletableFuture<?> more) {
        amendments = amendments.isDone() ? more : CompletableFuture.allOf(amendments, more);
    }

    /** A hang-up is no failure. A future that is cancelled may run on, so what it has cost is not known. */
    private void settleWithoutResult(Throwable failure, boolean hungUp) {
        boolean isCancelled = failure instanceof CancellationException;
        if (hungUp || isCancelled) {
            settleCancelled(!isCancelled);
        } else {
            settle(null, failure, true);
        }
    }

    /**
     * The server cancels work too, at a timeout or a stop. That is a failure, and its estimate must not be billed. Only the
     * request's end tells it from a hang-up.
     */
    private void settleCancelled(boolean isKnown) {
        if (!entry.holdsEstimate()) {
            settle(null, null, true, isKnown);
            return;
        }
        account.atEnd(serverFailed -> {
            if (serverFailed || interceptor.streams().isClosing()) {
                settle(null, givenUp(), true);
            } else {
                settle(null, null, true, isKnown);
            }
        });
    }

    /** {@code mayLackResult} is for work that may have ended before it gave anything, which is no mistake in the expression. */
    private void settle(@Nullable Object result, @Nullable Throwable error, boolean mayLackResult) {
        settle(result, error, mayLackResult, true);
    }

    private void settle(@Nullable Object result, @Nullable Throwable error, boolean mayLackResult, boolean isKnown) {
        if (!method.settles() || !settled.compareAndSet(false, true)) {
            return;
        }
        try {
            settleEach(result, error, mayLackResult, isKnown);
        } finally {
            Reserving stream = reserving;
            if (stream != null) {
                amendments.whenComplete((done, failure) -> {
                    interceptor.streams().remove(this);
                    stream.stored().complete(true);
                });
            }
        }
    }

    private void settleEach(
            @Nullable Object result, @Nullable Throwable error, boolean mayLackResult, boolean isKnown) {
        for (int position = 0; position < method.limits().size(); position++) {
            MethodExpression expression = method.limits().get(position).settle();
            if (!entry.paysFor(position)) {
                continue;
            }
            if (expression == null) {
                // A fixed cost is reserved too if another annotation of its rule has an estimate.
                send(entry.settleUnknown(position, false));
                continue;
            }
            try {
                send(
                        isKnown
                                ? entry.settle(
                                        position,
                                        expression.cost(invocation.getArguments(), result, error),
                                        error != null)
                                : entry.settleUnknown(position, false));
            } catch (IllegalStateException | IllegalArgumentException e) {
                // The work is done, so throwing would only lose its result.
                send(entry.settleUnknown(position, error != null));
                if (error == null && !(mayLackResult && result == null && expression.readsResult())) {
                    LOG.error("The estimate stays charged for " + invocation.getMethod() + ". " + e.getMessage(), e);
                }
            }
        }
    }
}
