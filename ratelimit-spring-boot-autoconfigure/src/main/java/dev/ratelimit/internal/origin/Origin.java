package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The request, or the lack of one, that work is done for. */
public interface Origin {
    CallerContext caller();

    Account account();

    /**
     * Fetches the values that take time, without blocking, so that {@link #caller} has them at once. A value that can't
     * be fetched fails only where it is read. Null if all are at hand.
     */
    default @Nullable CompletableFuture<?> fetch(Supplier<Collection<KeySource>> sources) {
        return null;
    }

    /** Whether it is bound to no thread, and needs no copy to go to another. */
    default boolean isDetached() {
        return false;
    }

    /** The event loop that serves the request, if one does. */
    default @Nullable Executor eventLoop() {
        return null;
    }

    /**
     * Takes the entry that was decided for this call before the call was given a thread. Returns null if there is none,
     * or if it has been taken.
     */
    default @Nullable Entry takeEntry(Entrance entrance) {
        return null;
    }

    /** Whether a write has found its client gone. Ask only on the thread that the origin is current on. */
    default boolean hasLostClient() {
        return false;
    }

    /** An annotated method is about to throw this. */
    default void throwing(Throwable failure) {}

    /** Shows the account's quotas to the client, if its response can still take them. */
    default void showQuotas() {}

    /**
     * Notes that the request has reached a method whose annotation names the rule, whether or not the rule makes a
     * claim.
     */
    default void annotatedWith(String rule) {}

    /** The rules with {@code count: failed-logins} that apply if Spring Security checks a password for this origin. */
    default List<MatchedRule> loginRules() {
        return List.of();
    }

    /** Spring Security has checked a password for this origin. {@code failure} is null if the password was right. */
    default void passwordChecked(Outcome.@Nullable CredentialCheck failure) {}
}
