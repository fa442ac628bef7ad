package dev.ratelimit.internal.aspect;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.DoubleSupplier;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.jspecify.annotations.Nullable;

/**
 * Marks a listener's thread, on which a limited call waits rather than be refused.
 *
 * @param timeUsed how much has passed of the time that the broker allows, from 0 to 1
 * @param handsBack whether a message can go back to the broker when that time runs short
 * @param isAsync whether a message stays unacknowledged until the stream that the listener returns has ended
 */
public record Pacer(
        BooleanSupplier running, DoubleSupplier timeUsed, boolean handsBack, boolean isAsync, Prepayment prepayment) {
    private static final ThreadLocal<@Nullable Pacer> CURRENT = new ThreadLocal<>();
    private static final ThreadLocal<@Nullable Exception> PENDING = new ThreadLocal<>();
    private static final ThreadLocal<@Nullable RuntimeException> GIVEN_UP = new ThreadLocal<>();
    private static final long STEP_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
    private static final int MAX_CAUSES = 50;

    public static @Nullable Pacer current() {
        return CURRENT.get();
    }

    /** What has this call wait, also on a thread to which a listener has handed its work. Null if it is to be refused. */
    static @Nullable Pacer of(LimitedMethod method, Origin origin, Account account) {
        Pacer own = CURRENT.get();
        if (own != null || Origins.isRequest(origin) || (method.stream() == null && EventLoops.isCurrent())) {
            return own;
        }
        Pacer listener = method.refusedListener;
        if (listener != null && listener.running.getAsBoolean()) {
            return new Pacer(listener.running, listener.timeUsed, listener.handsBack, true, new Prepayment());
        }
        // Its message may be acknowledged already, so it waits for as long as the application runs.
        return method.isListener() || Origins.isOfListener(origin)
                ? new Pacer(account::mayWait, () -> 0, false, true, new Prepayment())
                : null;
    }

    /**
     * A plain executor doesn't tell whose work it runs, so a call there is refused. Once that refusal has reached a listener, the
     * method waits outside requests. Otherwise a batch that is larger than the limit would begin again without end.
     */
    void learnFrom(Decision refusal) {
        if (refusal instanceof Entry entry && entry.entrance instanceof LimitedMethod method) {
            method.refusedListener = this;
        }
    }

    public static void bind(BooleanSupplier running, DoubleSupplier timeUsed, boolean handsBack, boolean isAsync) {
        if (isAsync && EventLoops.REACTOR) {
            PacedStream.followSubscriptions();
        }
        CURRENT.set(new Pacer(running, timeUsed, handsBack, isAsync, new Prepayment()));
        Origins.runsListener(true);
    }

    public static void unbind() {
        Pacer pacer = CURRENT.get();
        CURRENT.remove();
        Origins.runsListener(false);
        if (pacer != null) {
            pacer.prepayment.refund();
        }
    }

    /** Keeps a refusal between two calls that a container makes on this thread, and gives the one that was kept before. */
    public static @Nullable Exception swapPending(@Nullable Exception refusal) {
        Exception before = PENDING.get();
        PENDING.set(refusal);
        return before;
    }

    /** For a thread that is not the listener's own. A refused call fails there at once, and is tried again later. */
    static Pacer neverWaiting(BooleanSupplier running) {
        return new Pacer(running, () -> 1, true, true, new Prepayment());
    }

    Pacer handingBack() {
        return new Pacer(running, timeUsed, true, true, prepayment);
    }

    /** Whether the current thread is the one that this paces. */
    boolean isCurrent() {
        Pacer current = CURRENT.get();
        return current != null && current.prepayment.equals(prepayment);
    }

    /** Whether a call of the listener that runs on this thread could wait no longer. */
    public static boolean hasGivenUp() {
        return GIVEN_UP.get() != null;
    }

    /** Gives what a call throws when it can wait no longer. */
    RateLimitExceededException giveUp(Decision decision) {
        RateLimitExceededException refusal = new RateLimitExceededException(decision);
        if (isCurrent()) {
            GIVEN_UP.set(refusal);
        }
        return refusal;
    }

    /**
     * Runs a listener. If a call in it has given up waiting, the listener ends in that refusal, even if its own code catches it. Its message
     * would otherwise be acknowledged with the work undone.
     */
    public static @Nullable Object runListener(MethodInvocation call) throws Throwable {
        GIVEN_UP.remove();
        Object result;
        try {
            result = call.proceed();
        } catch (RuntimeException failure) {
            throw refusalIn(failure) != null ? failure : Objects.requireNonNullElse(GIVEN_UP.get(), failure);
        }
        RuntimeException refusal = GIVEN_UP.get();
        if (refusal != null) {
            throw refusal;
        }
        return result;
    }

    @Nullable
    Object during(MethodInvocation call) throws Throwable {
        Pacer before = CURRENT.get();
        CURRENT.set(this);
        try {
            return runListener(call);
        } finally {
            CURRENT.set(before);
        }
    }

    /** The refusal among a failure's causes, or among the failures that Reactor has joined into one. A missing key is not one, since no waiting would mend it. */
    public static @Nullable Decision refusalIn(Throwable failure) {
        return Stream.iterate(failure, cause -> cause != null, Throwable::getCause)
                .limit(MAX_CAUSES)
                .flatMap(cause -> Stream.concat(Stream.of(cause), Stream.of(cause.getSuppressed())))
                .filter(RateLimitExceededException.class::isInstance)
                .map(refusal -> ((RateLimitExceededException) refusal).getDecision())
                .filter(decision -> decision.getReason() != Decision.Reason.MISSING_KEY)
                .findFirst()
                .orElse(null);
    }

    /** At most ten seconds, since an operator may raise the limit. A slot may come free at any moment. */
    static Duration delayAfter(Decision refusal) {
        Duration wait = refusal.getRetryAfter().orElse(Duration.ofSeconds(1));
        return wait.toSeconds() < 10 ? wait : Duration.ofSeconds(10);
    }

    /** Work that has begun would be repeated if its message went back, so it may wait for longer. */
    boolean mayWait(boolean hasBegun) {
        return running.getAsBoolean()
                && !Thread.currentThread().isInterrupted()
                && (!handsBack || timeUsed.getAsDouble() <= (hasBegun ? 0.8 : 0.5));
    }

    /** For a refusal that has ended the listener. Waits until it is worth calling it again, and is false if it can't. */
    public boolean backOff(Decision refusal) {
        learnFrom(refusal);
        return backOff(refusal, false);
    }

    /** Waits until it is worth asking again. False if the thread had to give up first. */
    boolean backOff(Decision refusal, boolean hasBegun) {
        long endNanos = System.nanoTime() + delayAfter(refusal).toNanos();
        while (mayWait(hasBegun)) {
            long left = endNanos - System.nanoTime();
            if (left <= 0) {
                return true;
            }
            LockSupport.parkNanos(Math.min(left, STEP_NANOS));
        }
        return false;
    }
}
