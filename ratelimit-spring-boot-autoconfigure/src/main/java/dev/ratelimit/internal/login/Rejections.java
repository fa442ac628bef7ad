package dev.ratelimit.internal.login;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Origin;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * Holds each running request's last rejected guess. An application may ask its staff's manager first and its customers' next,
 * and that is one try, which fails only if neither accepts it. So a rejection counts at the next guess, or at the request's end.
 */
public final class Rejections {
    private record Rejection(Origin origin, Guess guess, Entry entry) {}

    private final Map<Account, Rejection> held = new ConcurrentHashMap<>();

    /** The try that this guess has already, if any. */
    @Nullable
    Entry tryFor(Origin origin, Guess guess) {
        Rejection last = origin.loginRules().isEmpty() ? null : held.remove(origin.account());
        if (last != null && guess.continues(last.guess)) {
            return last.entry;
        }
        count(last);
        return null;
    }

    void hold(Origin origin, Guess guess, Entry entry) {
        Account account = origin.account();
        count(held.put(account, new Rejection(origin, guess, entry)));
        account.atEnd(serverFailed -> count(held.remove(account)));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The next guess waits until the store has this one's outcome.
    private static void count(@Nullable Rejection rejection) {
        if (rejection != null) {
            rejection.origin.passwordChecked(Outcome.Login.REJECTED);
            rejection.entry.ended(Outcome.RETURNED.with(Outcome.Login.REJECTED));
        }
    }
}
