package dev.ratelimit.internal.http;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.account.Stage;
import dev.ratelimit.internal.origin.Origin;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the limiter keeps about one HTTP request, on either web stack. */
public abstract class HttpOrigin implements Origin {
    private final Account account;
    private volatile @Nullable Routing routing;
    private volatile int failureStatus;

    protected HttpOrigin(Account account) {
        this.account = account;
    }

    @Override
    public final Account account() {
        return account;
    }

    /** Null for a request that no rule with a {@code match} counts. */
    public final @Nullable Routing routing() {
        return routing;
    }

    public final void route(@Nullable Routing matched) {
        routing = matched;
    }

    public final List<RouteIndex.Match> due(Stage stage) {
        Routing matched = routing;
        return matched == null ? List.of() : matched.due(stage);
    }

    /** {@code status} is what the failure stands for if the response shows no error. */
    public final void markFailed(int status) {
        failureStatus = status;
    }

    protected final Outcome outcomeOf(int status) {
        Outcome outcome = Outcome.ofRequest(status, failureStatus);
        Routing matched = routing;
        return matched != null && matched.isPreflight() ? outcome.provingNothing() : outcome;
    }
}
