package dev.ratelimit.internal.login;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Origin;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Holds each running request's last guess. An application may ask its staff's manager first and its customers' next. That is
 * one try, which fails only if one rejects it and none accepts it. So a failure counts at the next guess, or at the request's end.
 */
@SuppressWarnings("FutureReturnValueIgnored") // The next guess waits until the store has this one's outcome.
public final class LastGuesses {

    /** {@code failure} is null once a manager has accepted it. */
    private record Held(Origin origin, Guess guess, Entry entry, Outcome.@Nullable CredentialCheck failure) {}

    private final Map<Account, Held> held = new ConcurrentHashMap<>();

    /** Gives the last guess's try if this guess continues it. Otherwise it counts the last guess, and gives null. */
    @Nullable
    Entry tryFor(Origin origin, Guess guess) {
        Held last = origin.loginRules().isEmpty() ? null : held.get(origin.account());
        if (last != null && guess.continues(last.guess)) {
            return last.entry;
        }
        if (last != null && held.remove(origin.account(), last)) {
            count(last);
        }
        return null;
    }

    /** One more manager has answered. {@code failure} is null if it accepted the password. */
    CompletableFuture<?> checked(Origin origin, Guess guess, Entry entry, Outcome.@Nullable CredentialCheck failure) {
        Account account = origin.account();
        Held last = held.remove(account);
        boolean isSameTry = last != null && last.entry.equals(entry);
        Outcome.CredentialCheck soFar = last != null && isSameTry ? combine(last.failure, failure) : failure;
        count(isSameTry ? null : last);
        if (soFar != Outcome.CredentialCheck.REJECTED) {
            origin.passwordChecked(soFar);
        }
        count(held.put(account, new Held(origin, guess, entry, soFar)));
        account.atEnd(ended -> count(held.remove(account)));
        return soFar == null
                ? entry.ended(Outcome.RETURNED.with(Outcome.CredentialCheck.UNCHECKED))
                : completedFuture(true);
    }

    /** A rejection counts beside a user store that is down, or the other store could be guessed at freely meanwhile. */
    private static Outcome.@Nullable CredentialCheck combine(
            Outcome.@Nullable CredentialCheck one, Outcome.@Nullable CredentialCheck other) {
        return one == null || other == null ? null : one == Outcome.CredentialCheck.REJECTED ? one : other;
    }

    private static void count(@Nullable Held guess) {
        if (guess != null && guess.failure != null) {
            guess.origin.passwordChecked(guess.failure);
            guess.entry.ended(Outcome.RETURNED.with(guess.failure));
        }
    }
}
