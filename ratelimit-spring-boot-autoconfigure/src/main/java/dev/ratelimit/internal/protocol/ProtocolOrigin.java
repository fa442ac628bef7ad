package dev.ratelimit.internal.protocol;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Origin;
import org.jspecify.annotations.Nullable;

/** One gRPC call or STOMP message. */
public final class ProtocolOrigin implements Origin {

    private final ProtocolCaller caller;
    private final Account account;
    private volatile @Nullable Throwable failure;

    public ProtocolOrigin(ProtocolCaller caller, Account account) {
        this.caller = caller;
        this.account = account;
    }

    @Override
    public ProtocolCaller caller() {
        return caller;
    }

    @Override
    public Account account() {
        return account;
    }

    @Override
    public boolean isDetached() {
        return true;
    }

    @Override
    public void throwing(Throwable thrown) {
        failure = thrown;
    }

    /** It waits for the store, so that the client's next call finds its slot and its refund there. Later calls do nothing. */
    public void end(Outcome outcome) {
        if (!account.hasEnded()) {
            account.await(account.ended(outcome));
        }
    }

    /** By what an annotated method has thrown, if anything. */
    public void end() {
        Throwable thrown = failure;
        end(
                thrown == null
                        ? Outcome.RETURNED
                        : Outcome.failed(thrown instanceof RateLimitExceededException ? 429 : 500));
    }
}
