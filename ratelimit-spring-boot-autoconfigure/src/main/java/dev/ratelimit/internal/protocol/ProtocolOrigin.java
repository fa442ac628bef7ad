package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.origin.Origin;
import java.security.Principal;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** One gRPC call or STOMP message. */
public final class ProtocolOrigin implements Origin {

    private final Account account;
    private final List<MatchedRule> loginRules;
    private volatile ProtocolCaller caller;
    private volatile Outcome.CredentialCheck login = Outcome.CredentialCheck.UNSEEN;
    private volatile @Nullable Throwable failure;
    private volatile BooleanSupplier hasLeft = () -> false;

    ProtocolOrigin(ProtocolCaller caller, Account account, List<MatchedRule> loginRules) {
        this.caller = caller;
        this.account = account;
        this.loginRules = loginRules;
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
    public List<MatchedRule> loginRules() {
        return loginRules;
    }

    @Override
    public void passwordChecked(Outcome.@Nullable CredentialCheck failed) {
        login = failed == null || login == Outcome.CredentialCheck.REJECTED ? login : failed;
    }

    /** The call has passed Spring Security, so its credentials were no wrong guess. */
    public void loggedIn(@Nullable Principal user) {
        ProtocolCaller known = caller;
        if (user != null) {
            caller = new ProtocolCaller(known.target(), known.connection(), known.headers(), () -> user, known.beans());
        }
        if (!loginRules.isEmpty() && known.connection() instanceof RemoteClient) {
            account.credentialsAccepted();
        }
    }

    public void watchClient(BooleanSupplier isGone) {
        hasLeft = isGone;
    }

    @Override
    public boolean hasLostClient() {
        return hasLeft.getAsBoolean();
    }

    @Override
    public void throwing(Throwable thrown) {
        failure = thrown;
    }

    /**
     * Ends the call. This waits for the store, so that the client's next call finds its slot free and its refund made.
     * Later calls do nothing.
     */
    public void end(Outcome outcome) {
        if (!account.hasEnded()) {
            // Work often fails only because its client has left, and that must earn no refund.
            Outcome own = outcome.isFailure() && hasLostClient() ? Outcome.CUT_SHORT : outcome;
            account.await(account.ended(own.check() == Outcome.CredentialCheck.UNSEEN ? own.with(login) : own));
        }
    }

    /** Ends the call as failed if an annotated method has thrown, and otherwise as a success. */
    public void end() {
        Throwable thrown = failure;
        end(thrown == null ? Outcome.RETURNED : Outcome.failed(Failures.refusalIn(thrown) != null ? 429 : 500));
    }
}
