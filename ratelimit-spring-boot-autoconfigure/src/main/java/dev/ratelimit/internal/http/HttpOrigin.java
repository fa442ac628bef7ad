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
import org.springframework.http.server.PathContainer;

/** What the limiter keeps about one HTTP request, on either web stack. */
public abstract class HttpOrigin implements Origin {
    protected final Account account;
    // Null for a request that no rule with a match counts.
    private @Nullable Routing routing;
    private boolean isPreflight;
    private volatile int failureStatus;
    private volatile Outcome.@Nullable Login login;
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

    /** Whether the request has come to the handler that its path names, so that no other rule can apply. */
    public final boolean isPlainAt(@Nullable Object pattern, String method, String uri) {
        return routing == null
                || (routing.isOf(method, uri)
                        && pattern != null
                        && pattern.toString().equals(routing.plainPath()));
    }

    /** As {@link Routing#missedAt}. Each rule is given once. */
    public final List<RouteIndex.Match> missedAt(
            @Nullable String pattern,
            String method,
            String uri,
            Supplier<List<List<PathContainer>>> spellings,
            boolean forwarded) {
        if (routing == null) {
            return List.of();
        }
        boolean unchanged = routing.isOf(method, uri);
        List<RouteIndex.Match> missed = routing.missedAt(
                pattern, method, unchanged ? routing.spellings() : spellings.get(), unchanged, forwarded);
        routing = missed.isEmpty() ? routing : routing.with(missed);
        return missed;
    }

    /** {@code status} is what the failure stands for if the response shows no error. */
    public final void markFailed(int status) {
        failureStatus = status;
    }

    /** Zero if nothing was thrown. */
    protected final int failureStatus() {
        return failureStatus;
    }

    /** A rejection stands, whatever else is seen of the request. */
    public final void markLogin(Outcome.Login seen) {
        if (seen != Outcome.Login.UNSEEN && login != Outcome.Login.REJECTED) {
            login = seen;
        }
    }

    @Override
    public final void passwordChecked(Outcome.@Nullable Login failure) {
        wasPasswordChecked = true;
        if (failure != null) {
            markFailed(HttpStatus.UNAUTHORIZED.value());
            markLogin(failure);
        }
    }

    /** Whether an authentication manager has told how its login went, so that the answer's shape says nothing more. */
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

    /** Whether a rule that counts failed logins has matched it. */
    protected final boolean metLoginRule() {
        return attempt != null;
    }

    /** At the end of such a request. {@code looksFailed} is whether its answer is that of a failed login. */
    protected final void checkLoginWasCounted(boolean looksFailed) {
        LoginAttempt known = attempt;
        if (known != null && (looksFailed || login == Outcome.Login.REJECTED)) {
            known.failed(account.guardsLogin());
        }
    }

    protected final Outcome outcomeOf(int status) {
        Outcome outcome =
                Outcome.ofRequest(status, failureStatus).with(Objects.requireNonNullElse(login, Outcome.Login.UNSEEN));
        return isPreflight ? outcome.provingNothing() : outcome;
    }
}
