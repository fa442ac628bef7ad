package dev.ratelimit.internal.http;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.AdaptivePermits;
import dev.ratelimit.internal.origin.MatchedRule;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.rule.Warnings;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/**
 * The state of one HTTP request that both web stacks have in common: its account, the rules that it matched, and what
 * is known of its outcome.
 *
 * <p>The first filter opens it and stores the {@link Routing}. Later filters, the dispatcher and annotated methods find
 * the same object, so that one request is never charged twice for a rule. Whoever sees an exception or a failed login
 * marks it here, because the response's status doesn't always show a failure. At the end, the subclass passes
 * {@link #outcomeOf} to the account.
 *
 * <p>The routing is used only by the thread that carries the request along its filter chain. The other fields are
 * volatile, because handlers, timeouts and hang-ups report from other threads. This class only records events, and the
 * account alone decides on charges and refunds.
 */
public abstract class HttpOrigin implements Origin {
    protected final Account account;
    // This is null if no rule with a match can apply, as for a browser's preflight.
    private @Nullable Routing routing;
    private boolean isPreflight;
    private volatile int failureStatus;
    private volatile Outcome.@Nullable CredentialCheck login;
    private volatile @Nullable LoginAttempt attempt;
    private volatile boolean wasPasswordChecked;
    // The filters' entries that passed an adaptive limit.
    private volatile List<Entry> adaptiveEntries = List.of();

    protected HttpOrigin(Account account) {
        this.account = account;
        account.markHttp();
    }

    @Override
    public final Account account() {
        return account;
    }

    public final void route(Routing matched, boolean preflight) {
        routing = matched;
        isPreflight = preflight;
    }

    /** A filter or a gateway's route has let the request in. */
    public final void admitted(Entry entry) {
        if (AdaptivePermits.areHeldBy(entry)) {
            adaptiveEntries =
                    Stream.concat(adaptiveEntries.stream(), Stream.of(entry)).toList();
        }
    }

    public final boolean holdsAdaptivePermits() {
        return !adaptiveEntries.isEmpty();
    }

    /** The response has begun, or has become a stream or a WebSocket. See {@link AdaptivePermits}. */
    public final void releaseAdaptivePermits() {
        List<Entry> entries = adaptiveEntries;
        if (!entries.isEmpty()) {
            adaptiveEntries = List.of();
            entries.forEach(AdaptivePermits::release);
        }
    }

    /** The rules that one of the two filters applies. */
    public final List<RouteIndex.Match> due(FilterStage stage) {
        return routing == null
                ? List.of()
                : stage == FilterStage.BEFORE_SECURITY ? routing.beforeSecurity() : routing.afterSecurity();
    }

    /**
     * The rules that name the request's handler but that no filter matched, as in {@link Routing#missedAt}. Each is
     * returned only once.
     */
    public final List<RouteIndex.Match> missedAt(
            @Nullable String pattern, String method, String uri, Supplier<HttpPath> path, boolean forwarded) {
        if (routing == null) {
            return List.of();
        }
        List<RouteIndex.Match> missed = routing.missedAt(pattern, method, uri, path, forwarded);
        routing = missed.isEmpty() ? routing : routing.with(missed);
        return missed;
    }

    /** Records that the request failed. The given status stands in for the response's if that shows no error. */
    public final void markFailed(int status) {
        failureStatus = status;
    }

    /** Zero if nothing was thrown. */
    protected final int failureStatus() {
        return failureStatus;
    }

    /** Records how a login went. A rejection is never overwritten, so that a wrong password always counts. */
    public final void markLogin(Outcome.CredentialCheck seen) {
        if (seen != Outcome.CredentialCheck.UNSEEN && login != Outcome.CredentialCheck.REJECTED) {
            login = seen;
        }
    }

    @Override
    public final void passwordChecked(Outcome.@Nullable CredentialCheck failure) {
        wasPasswordChecked = true;
        if (failure != null) {
            markFailed(HttpStatus.UNAUTHORIZED.value());
            markLogin(failure);
        }
    }

    /**
     * Whether an authentication manager has reported the login's result, so that it need not be guessed from the
     * response.
     */
    protected final boolean wasPasswordChecked() {
        return wasPasswordChecked;
    }

    @Override
    public final List<MatchedRule> loginRules() {
        LoginAttempt known = attempt;
        return known == null ? List.of() : known.rules();
    }

    final LoginAttempt attempt(Warnings warnings) {
        LoginAttempt known = Objects.requireNonNullElseGet(attempt, () -> new LoginAttempt(warnings));
        attempt = known;
        return known;
    }

    public final LoginAttempt.Credentials credentials() {
        LoginAttempt known = attempt;
        return known == null ? LoginAttempt.Credentials.NONE : known.credentials();
    }

    @Override
    public final void annotatedWith(String rule) {
        LoginAttempt known = attempt;
        if (known != null) {
            known.annotatedWith(rule);
        }
    }

    /** Whether a rule that counts failed logins has matched the request. */
    protected final boolean metLoginRule() {
        return attempt != null;
    }

    /**
     * Warns if a login has failed that a matching rule could not count. {@code looksFailed} is whether the response
     * looks like that of a failed login.
     */
    protected final void checkLoginWasCounted(boolean looksFailed) {
        LoginAttempt known = attempt;
        if (known != null && (looksFailed || login == Outcome.CredentialCheck.REJECTED)) {
            known.failed(account.countsRejections());
        }
    }

    protected final Outcome outcomeOf(int status) {
        Outcome outcome = Outcome.ofRequest(status, failureStatus)
                .with(Objects.requireNonNullElse(login, Outcome.CredentialCheck.UNSEEN));
        return isPreflight ? outcome.provingNothing() : outcome;
    }
}
