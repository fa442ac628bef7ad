package dev.ratelimit.internal.aspect;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.aopalliance.intercept.MethodInvocation;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;

/**
 * Replaces one call's estimates with what its {@code settle} expressions give. The first end that is reported counts.
 *
 * <p>Work completes, fails, or is cut off. A client that cuts it off has hung up, which is no failure. A server that does so, at a
 * timeout or a stop, has failed it, and then no estimate may be billed.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Amendments don't fail.
final class Settlement {
    private static final Log LOG = LogFactory.getLog(Settlement.class);

    private final MethodInvocation invocation;
    private final LimitedMethod method;
    private final Account account;
    private final Entry entry;
    private final OpenSettlements open;
    private final Consumer<CompletableFuture<?>> sender;
    private final AtomicBoolean isSettled = new AtomicBoolean();
    private final CompletableFuture<Boolean> stored = new CompletableFuture<>();
    private volatile Supplier<@Nullable Object> soFar = () -> null;
    private volatile boolean isWatched;

    /** {@code sender} is told of each amendment that is on its way. */
    Settlement(
            MethodInvocation invocation,
            LimitedMethod method,
            Account account,
            Entry entry,
            OpenSettlements open,
            Consumer<CompletableFuture<?>> sender) {
        this.invocation = invocation;
        this.method = method;
        this.account = account;
        this.entry = entry;
        this.open = open;
        this.sender = sender;
    }

    /** The work goes on after its method has returned, and may never hear that the server has given it up. */
    void watch() {
        if (!isWatched && entry.holdsEstimate() && !isSettled.get()) {
            isWatched = true;
            open.add(this);
            if (method.isHandler()) {
                account.atEnd(ended -> {
                    if (ended.isServerError()) {
                        giveUp();
                    }
                });
            }
        }
    }

    /** As {@link #watch()}, for work that gives its result in parts. The supplier gives the last so far. */
    void watch(Supplier<@Nullable Object> last) {
        soFar = last;
        watch();
    }

    void returned(@Nullable Object result) {
        settle(result, null, expression -> false);
    }

    /** For work that may end before it has given anything, which is no mistake in an expression that reads its result. */
    void completed(@Nullable Object last) {
        settle(last, null, expression -> last == null && expression.readsResult());
    }

    void failed(@Nullable Object last, Throwable error) {
        settle(last, error, expression -> true);
    }

    void cutOff(@Nullable Object last) {
        whoCutOff(last, () -> settle(last, null, expression -> true));
    }

    /** A future's task may run on, so what it has cost is not known. */
    void cancelled() {
        whoCutOff(null, () -> settleEach(position -> entry.settleUnknown(position, false)));
    }

    /**
     * Treats work that was cut off as failed if the server did it, and otherwise runs {@code hangUp}. A timeout looks
     * like a hang-up until the request ends, so an estimate whose work has given nothing waits for that end.
     */
    private void whoCutOff(@Nullable Object last, Runnable hangUp) {
        Consumer<Boolean> decide = timedOut -> {
            if (timedOut || open.isStopping(account)) {
                failed(last, givenUp());
            } else {
                hangUp.run();
            }
        };
        if (!entry.holdsEstimate()) {
            hangUp.run();
        } else if (last != null) {
            decide.accept(false);
        } else {
            account.atEnd(ended -> decide.accept(ended.isServerError()));
        }
    }

    /** Completes when the store or the journal has the settlement, also if another thread is making it. */
    CompletableFuture<?> giveUp() {
        Object last = soFar.get();
        failed(last instanceof Throwable ? null : last, givenUp());
        return stored;
    }

    private static Throwable givenUp() {
        return new CancellationException("The server gave the request up");
    }

    /**
     * Ends the reservation of work that was never started, which nothing else would end. If the work begins after all,
     * its settlement is still charged.
     */
    void neverBegan() {
        for (int position = 0; !isSettled.get() && position < method.limits().size(); position++) {
            sender.accept(entry.settleUnknown(position, true));
        }
    }

    /** {@code isExcused} tells whether an expression may give no number without being wrong. */
    private void settle(@Nullable Object result, @Nullable Throwable error, Predicate<MethodExpression> isExcused) {
        settleEach(position -> {
            MethodExpression expression = method.limits().get(position).settle();
            if (expression == null) {
                // A fixed cost is reserved too if another annotation of its rule has an estimate.
                return entry.settleUnknown(position, false);
            }
            try {
                return entry.settle(position, expression.cost(invocation.getArguments(), result, error), error != null);
            } catch (IllegalStateException | IllegalArgumentException e) {
                // The work is done, so throwing would only lose its result.
                if (!isExcused.test(expression)) {
                    LOG.error("The estimate stays charged for " + invocation.getMethod() + ". " + e.getMessage(), e);
                }
                return entry.settleUnknown(position, error != null);
            }
        });
    }

    private void settleEach(IntFunction<CompletableFuture<?>> settleAt) {
        if (!isSettled.compareAndSet(false, true)) {
            return;
        }
        List<CompletableFuture<?>> sent = new ArrayList<>(1);
        for (int position = 0; position < method.limits().size(); position++) {
            if (entry.paysFor(position)) {
                sent.add(settleAt.apply(position));
            }
        }
        CompletableFuture<?> all = CompletableFuture.allOf(sent.toArray(CompletableFuture<?>[]::new));
        sender.accept(all);
        all.whenComplete((done, failure) -> {
            if (isWatched) {
                open.remove(this);
            }
            stored.complete(true);
        });
    }
}
