package dev.ratelimit.internal.aspect;

import static java.util.Objects.requireNonNull;
import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.background.Futures;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.util.ClassUtils;

/**
 * Follows an admitted call to where its work really ends. It reports that end to the call's entry, which frees slots
 * and applies {@code count}, and to its {@link Settlement}, which replaces an estimated cost.
 *
 * <p>A plain method ends when it returns or throws. If it returns a future, a stream or a task, the work goes on, so
 * the caller gets a wrapper that reports the end. Some results, such as Spring MVC's emitters, give no sign of their
 * end, and those calls end with their request. A call on whose end nothing depends is not wrapped at all.
 *
 * <p>Ends may be reported more than once and from any thread, as when a hang-up races with completion. The entry and
 * the settlement take only the first. The end must be reported before the caller learns of it, so that their next call
 * finds the slot free. A client's hang-up must never count as a failure, because that could earn a refund.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Amendments don't fail, and only a blocking caller waits for them.
final class LimitedCall {

    private static final boolean WEB = isPresent("org.springframework.http.ResponseEntity");
    private static final boolean MVC = isPresent("org.springframework.web.servlet.DispatcherServlet");
    private static final CompletableFuture<?> NOTHING_SENT = completedFuture(true);

    private final MethodInvocation invocation;
    private final LimitedMethod method;
    private final Account account;
    private final Entry entry;
    private final Executor callbacks;
    private final @Nullable Settlement settlement;
    private final boolean answersSpringMvc;
    private volatile CompletableFuture<?> amendments = NOTHING_SENT;
    private volatile Outcome outcome = Outcome.RETURNED;
    private volatile boolean endsWithRequest;
    private volatile boolean hasBegun;

    LimitedCall(
            MethodInvocation invocation,
            LimitedMethod method,
            Origin origin,
            Account account,
            Entry entry,
            LimitingInterceptor interceptor) {
        this.invocation = invocation;
        this.method = method;
        this.account = account;
        this.entry = entry;
        this.callbacks = interceptor.callbacks();
        this.settlement = method.settles()
                ? new Settlement(invocation, method, account, entry, interceptor.settlements(), this::send)
                : null;
        // Only a servlet request is bound to its thread.
        this.answersSpringMvc =
                method.role() == LimitedMethod.Role.WEB_HANDLER && account.isHttp() && !origin.isDetached();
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
        return method.settles() || method.isListener() || entry.awaitsOutcome();
    }

    /** For a call that has no consequences, and so need not be followed to its end. */
    void endUnfollowed() {
        send(entry.ended(outcome));
    }

    LimitedMethod method() {
        return method;
    }

    /** Returns the result itself, or a wrapper of the given type that reports the end if the work goes on. */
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
        Object wrapper = body == null ? null : following(body);
        if (wrapper == null) {
            settle(own -> own.returned(result));
            end();
            return result;
        }
        Object whole = isResponse ? Responses.withBody(requireNonNull(result), wrapper) : wrapper;
        settle(Settlement::watch);
        if (!endsWithRequest && (entry.awaitsOutcome() || (method.isHandler() && entry.holdsEstimate()))) {
            // The request's end is the fallback, in case nothing ever runs the wrapper.
            endWithRequest(ended -> {
                if (!hasBegun) {
                    settle(Settlement::neverBegan);
                }
            });
        }
        if (!endsWithRequest && (method.isHandler() ? account.hasEnded() : account.wasCutShort())) {
            // The client has left meanwhile, so nothing will run the wrapper.
            cutShort(null);
        }
        if (type.isInstance(whole)) {
            return whole;
        }
        settle(own -> own.returned(result));
        if (!endsWithRequest) {
            end();
        }
        return result;
    }

    /** Wraps a result whose work goes on. Returns null for a plain value. */
    private @Nullable Object following(Object body) {
        if (body instanceof CompletionStage<?> stage) {
            began();
            return follow(stage, Object.class);
        }
        // Streams are tried first, because some of Reactor's streams are also a Callable.
        Object wrapper = EventLoops.REACTOR ? LimitedStreams.following(body, this) : null;
        if (wrapper == null && body instanceof Callable<?> task) {
            return following(task);
        }
        return wrapper == null && MVC ? MvcResults.following(body, this) : wrapper;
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
        AtomicBoolean isOver = new AtomicBoolean();
        settle(Settlement::watch);
        work.whenComplete((result, failure) -> {
            if (isOver.getAndSet(true)) {
                return;
            }
            Object value = failure == null ? returned(result, Object.class) : null;
            if (failure != null) {
                failed(failure);
            }
            amendments.whenCompleteAsync(
                    (done, ignored) -> RunningFutures.complete(relay, value, failure),
                    amendments.isDone() ? Runnable::run : callbacks);
        });
        relay.whenComplete((result, failure) -> {
            if (relay.isCancelled() && !isOver.getAndSet(true)) {
                Entry slots = entry.handOverSlots();
                failed(failure);
                RunningFutures.giveUp(work, failure, slots);
            }
        });
        return type.isInstance(relay) ? relay : work;
    }

    /** The wrapped work begins, and will report its own end. */
    void began() {
        hasBegun = true;
    }

    /**
     * Tracks a stream's elements. What was really sent matters only for settling an estimate, since other limits count
     * the work that was done.
     */
    SentElements streams() {
        SentElements elements = new SentElements(answersSpringMvc && entry.holdsEstimate());
        settle(own -> own.watch(elements::soFar));
        return elements;
    }

    /** For work whose only sign of its end is that of its request. Returns false outside one. */
    boolean endsWithRequest(Supplier<@Nullable Object> result, Supplier<@Nullable Throwable> error) {
        endWithRequest(ended -> settle(own -> settleAtEnd(own, ended, result.get(), error.get())));
        settle(own -> own.watch(result));
        return endsWithRequest;
    }

    private void endWithRequest(Consumer<Outcome> lastStep) {
        endsWithRequest = account.endsWithRequest(entry);
        if (endsWithRequest) {
            account.atEnd(lastStep);
        }
    }

    private static void settleAtEnd(Settlement own, Outcome ended, @Nullable Object last, @Nullable Throwable error) {
        if (last instanceof Throwable thrown) {
            settleWithoutResult(own, thrown, isHangUp(thrown));
        } else if (ended.isCutShort() || (error != null && isHangUp(error))) {
            own.cutOff(last);
        } else if (error != null) {
            own.failed(last, error);
        } else if (ended.isFailure() && !(WEB && Responses.isOne(last))) {
            own.failed(last, new IllegalStateException("The request failed with the status " + ended.status()));
        } else {
            own.completed(last);
        }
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
        if (method.isListener() && Pacer.refusalIn(failure) != null) {
            // The broker delivers the message again, and the listener pays for that delivery.
            entry.abandon();
        }
        boolean hungUp = clientLeft || isHangUp(failure);
        settle(own -> settleWithoutResult(own, Futures.causeOf(failure), hungUp));
        outcome = hungUp ? Outcome.CUT_SHORT : Outcome.failed(WEB ? Failures.statusOf(failure) : 500);
        Outcome.CredentialCheck login =
                WEB && !hungUp && entry.countsRejections() ? Failures.loginIn(failure) : Outcome.CredentialCheck.UNSEEN;
        outcome = outcome.with(login);
        // A handler's failure is judged at the request's end, because only the response shows what the application's
        // exception handlers make of it.
        if (login == Outcome.CredentialCheck.UNSEEN && (hungUp || method.isHandler() || entry.readsStatus())) {
            end();
        } else {
            send(entry.ended(outcome));
        }
    }

    void streamCompleted(@Nullable Object last) {
        settle(own -> own.completed(last));
        end();
    }

    void streamFailed(@Nullable Object last, Throwable failure) {
        if (isHangUp(failure) || account.wasCutShort()) {
            settle(own -> own.cutOff(last));
        } else {
            settle(own -> own.failed(last, failure));
        }
        failed(failure);
    }

    /** The subscriber left. If they had been given anything, the work was no failure. */
    void cutShort(@Nullable Object last) {
        settle(own -> own.cutOff(last));
        finish(last == null ? Outcome.CUT_SHORT : outcome);
    }

    /**
     * Ends the work. A handler's outcome is known only from its response, but its slots are freed now, so that the
     * client's next request finds them free.
     */
    private void end() {
        boolean later =
                endsWithRequest || (method.isHandler() && entry.countsOutcome() && account.endsWithRequest(entry));
        if (later) {
            send(entry.freeSlots());
        } else {
            finish(outcome);
        }
    }

    /**
     * Reports the outcome. If a handler's request is over already, no client has seen the handler succeed, so a success
     * resets no count.
     */
    private void finish(Outcome own) {
        boolean unseen = method.isHandler() && account.hasEnded();
        send(entry.ended(!unseen ? own : account.wasCutShort() ? Outcome.CUT_SHORT : own.provingNothing()));
    }

    private void send(CompletableFuture<?> more) {
        if (!more.isDone()) {
            synchronized (this) {
                amendments = amendments.isDone() ? more : CompletableFuture.allOf(amendments, more);
            }
        }
    }

    private static void settleWithoutResult(Settlement own, Throwable failure, boolean hungUp) {
        if (failure instanceof CancellationException) {
            own.cancelled();
        } else if (hungUp) {
            own.cutOff(null);
        } else {
            own.failed(null, failure);
        }
    }

    private void settle(Consumer<Settlement> step) {
        if (settlement != null) {
            step.accept(settlement);
        }
    }
}
