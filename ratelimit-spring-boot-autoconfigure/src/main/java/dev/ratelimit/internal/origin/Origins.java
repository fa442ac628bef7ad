package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.CallerSnapshot;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Finds the origin of the current thread's work, and carries it to other threads. Only entrances use this class, so the
 * engine keeps nothing on a thread.
 *
 * <p>The {@link #current} origin is the one that was {@link #carry carried} to this thread, or else the servlet request
 * that the thread serves. With neither, the work belongs to no request, and each call gets an account of its own.
 * WebFlux binds no request to a thread, so its origin travels in the Reactor context under {@link #key}.
 *
 * <p>A servlet container reuses a request object for another client once the request has ended. So an origin must be
 * {@link #detach detached} before it goes to another thread, which copies the caller's key values and keeps the same
 * account. Whoever calls {@link #carry} must restore the previous origin afterwards, or a pooled thread would charge
 * its next task to the wrong caller.
 */
public final class Origins {
    /**
     * An origin as it is stored in a Reactor context or a context snapshot. A snapshot reads the thread's value for two
     * purposes, so both forms are kept.
     *
     * @param detached the copy to take to another thread
     * @param carried the value to restore on this thread; null on a request's own thread, which must not keep the
     *     copy
     */
    public record Handover(Origin detached, @Nullable Origin carried) {}

    private record Detached(
            CallerContext caller,
            Supplier<Account> accounts,
            boolean isRequest,
            List<MatchedRule> loginRules,
            boolean isOfListener)
            implements Origin {
        @Override
        public boolean isDetached() {
            return caller instanceof CallerSnapshot;
        }

        @Override
        public Account account() {
            return accounts.get();
        }
    }

    private static final ThreadLocal<Boolean> RUNS_LISTENER = ThreadLocal.withInitial(() -> false);

    @SuppressWarnings("ThreadLocalUsage") // One for each application context, and empty between tasks.
    private final ThreadLocal<@Nullable Origin> carried = new ThreadLocal<>();

    private final Supplier<@Nullable Origin> currentRequest;
    private final Supplier<Collection<KeySource>> keySources;
    private final Detached noRequest;
    // Each application context in a JVM has origins of its own.
    private final String key = "dev.ratelimit.origin." + UUID.randomUUID();

    public Origins(
            Account.Opener accounts,
            Supplier<@Nullable Origin> currentRequest,
            Supplier<Collection<KeySource>> keySources,
            KeyBeans beans) {
        this.currentRequest = currentRequest;
        this.keySources = keySources;
        this.noRequest = new Detached(beans.ofTheThread(), accounts::ofCall, false, List.of(), false);
    }

    public Origin current() {
        Origin origin = carried.get();
        origin = origin == null ? currentRequest.get() : origin;
        return origin == null ? noRequest : origin;
    }

    /** The key of the {@link Handover} in a context. */
    public String key() {
        return key;
    }

    public static boolean isRequest(Origin origin) {
        return !(origin instanceof Detached detached) || detached.isRequest();
    }

    /**
     * Marks this thread as running a message listener. Limited calls in work that it hands on then wait, as the
     * listener's own do.
     */
    public static void runsListener(boolean does) {
        RUNS_LISTENER.set(does);
    }

    public static boolean isOfListener(Origin origin) {
        return origin instanceof Detached detached && (detached.isOfListener() || RUNS_LISTENER.get());
    }

    /** The current origin in a form that outlives its request, and that any thread can use. */
    public Origin detach() {
        Origin origin = current();
        if (origin.isDetached()) {
            return origin;
        }
        if (origin instanceof Detached detached) {
            return new Detached(snapshot(origin), detached.accounts(), false, List.of(), isOfListener(origin));
        }
        Account account = origin.account();
        return new Detached(snapshot(origin), () -> account, true, origin.loginRules(), false);
    }

    private CallerSnapshot snapshot(Origin origin) {
        // A KeyResolver may itself hand work to another thread. That must not take another snapshot, which would call
        // the resolver again without end.
        Origin before = carry(noRequest);
        try {
            return CallerSnapshot.of(origin.caller(), keySources.get());
        } finally {
            carry(before);
        }
    }

    /** What this thread was given by {@link #carry}. */
    @Nullable
    Origin carried() {
        return carried.get();
    }

    /** Makes this the thread's origin, and returns the one to put back afterwards. */
    public @Nullable Origin carry(@Nullable Origin origin) {
        Origin before = carried.get();
        if (origin == null) {
            carried.remove();
        } else {
            carried.set(origin);
        }
        return before;
    }
}
