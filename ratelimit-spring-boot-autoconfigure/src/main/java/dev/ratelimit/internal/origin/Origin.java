package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.caller.CallerContext;

/** The request, or the lack of one, that work is done for. */
public interface Origin {
    CallerContext caller();

    Account account();

    /** Shows the account's quotas to the client, if its response can still take them. */
    default void showQuotas() {}
}
