package dev.ratelimit.internal.webflux;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entrance;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.HttpOrigin;
import dev.ratelimit.internal.http.LoginAttempt;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.Admissions;
import dev.ratelimit.internal.origin.EventLoopGrouping;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/**
 * One WebFlux request, across its stages. It takes the request's claims to its account, shows the quotas, and tells the
 * account how the request ended.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for what a finished request gives back.
final class ReactiveOrigin extends HttpOrigin {
    private enum Shown {
        NOTHING,
        /**
         * The quotas are written as the response is committed, so that they show all that was charged and replace a
         * back end's own.
         */
        QUOTAS,
        /** The refusal has written its own quota headers. */
        REFUSAL
    }

    final ReactiveOrigins origins;
    private final ServerHttpResponse response;
    final Arrival arrival;
    // As the filter chain has last passed the request on.
    private volatile ReactiveCaller caller;

    @GuardedBy("this")
    private Shown shown = Shown.NOTHING;

    private final AtomicReference<@Nullable Entry> offered = new AtomicReference<>();
    private volatile @Nullable BooleanSupplier loginFailed;
    private volatile @Nullable CompletableFuture<Boolean> loginChecked;

    /**
     * The refusal that an annotated method last threw. It is null if another annotated method has since caught it and
     * thrown something else.
     */
    volatile @Nullable RateLimitExceededException lastRefusal;
    /** A gateway route's refusal. It is written only when the route is done, since a filter may try again. */
    volatile @Nullable Decision routeRefusal;
    /** The handler, which {@link DecidingScheduler} needs if it runs that on a worker's thread. */
    volatile @Nullable HandlerMethod blockingHandler;

    /** Keeps the request's slots while that handler runs. */
    volatile @Nullable Entry blockingWork;

    ReactiveOrigin(
            ReactiveOrigins origins,
            Account account,
            Arrival arrival,
            ServerWebExchange exchange,
            ContextView context) {
        super(account);
        this.origins = origins;
        this.response = exchange.getResponse();
        this.arrival = arrival;
        this.caller = new ReactiveCaller(this, FilterStage.BEFORE_SECURITY, exchange, context);
    }

    /** The request has come further, where it may have a login, another path or a handler. */
    ReactiveOrigin advance(FilterStage reached, ServerWebExchange further, ContextView itsContext) {
        caller = new ReactiveCaller(this, reached, further, itsContext);
        return this;
    }

    /** Goes on to {@code next} if the matched rules allow the request, and otherwise writes the refusal. */
    <T> Mono<T> pass(FilterStage at, List<RouteIndex.Match> due, Function<Entry, Mono<T>> next) {
        return enter(at, due).flatMap(entry -> {
            if (!entry.isAllowed()) {
                return origins.refusals().write(exchange(), this, entry);
            }
            admitted(entry);
            return next.apply(entry);
        });
    }

    /** Fetches the key values that take time, applies the matched rules, and gives the decision on the request's event loop. */
    Mono<Entry> enter(FilterStage at, List<RouteIndex.Match> due) {
        RouteRules rules = origins.rules();
        showQuotas();
        // The client may leave while a key is being fetched, and then nothing must be charged.
        Supplier<Entry> entering = () -> account.enter(at, account.hasEnded() ? List.of() : rules.claims(due, this));
        Supplier<Entry> grouped = () -> EventLoopGrouping.gather(arrival.afterReading(), entering);
        return Admissions.of(this, () -> rules.sourcesOf(due), rules.mayBlock(due), grouped);
    }

    ServerWebExchange exchange() {
        return caller.exchange;
    }

    /** Whether WebFlux has found the request's handler. */
    boolean isDispatched() {
        FilterStage stage = caller.stage;
        return stage == FilterStage.AT_HANDLER || stage == FilterStage.ON_GATEWAY_ROUTE;
    }

    boolean hasPassedSecurity() {
        return caller.stage != FilterStage.BEFORE_SECURITY;
    }

    @Override
    public ReactiveCaller caller() {
        return caller;
    }

    @Override
    public @Nullable CompletableFuture<?> fetch(Supplier<Collection<KeySource>> sources) {
        Collection<KeySource> wanted = sources.get();
        return wanted.isEmpty() ? null : caller().fetch(wanted);
    }

    @Override
    public boolean isDetached() {
        return true;
    }

    @Override
    public @Nullable Executor eventLoop() {
        return arrival.eventLoop();
    }

    @Override
    public void throwing(Throwable failure) {
        lastRefusal = Failures.refusalIn(failure);
    }

    void offer(@Nullable Entry entry) {
        offered.set(entry);
    }

    @Override
    public @Nullable Entry takeEntry(Entrance entrance) {
        Entry entry = offered.get();
        return entry != null && entry.entrance.equals(entrance) ? offered.getAndSet(null) : null;
    }

    void abandonOffer() {
        Optional.ofNullable(offered.getAndSet(null)).ifPresent(Entry::abandon);
    }

    /** The blocking handler has returned. Its slots are freed before its answer is written, for the client's next request. */
    void endBlockingWork() {
        // Advice in front of ours may have refused the call.
        abandonOffer();
        Entry work = blockingWork;
        if (work != null) {
            work.freeSlots();
        }
    }

    @Override
    public void showQuotas() {
        show(Shown.QUOTAS);
    }

    void markRefused() {
        show(Shown.REFUSAL);
    }

    private synchronized void show(Shown next) {
        if (shown == Shown.NOTHING) {
            response.beforeCommit(this::beforeCommit);
        }
        shown = shown == Shown.REFUSAL ? shown : next;
    }

    /** An error keeps its adaptive permits to the end, so that the pool learns of the failure. */
    private Mono<Void> beforeCommit() {
        HttpStatusCode status =
                holdsAdaptivePermits() ? Objects.requireNonNullElse(response.getStatusCode(), HttpStatus.OK) : null;
        if (status != null && !status.is5xxServerError()) {
            releaseAdaptivePermits();
        }
        return writeHeaders();
    }

    private synchronized Mono<Void> writeHeaders() {
        List<Quota> quotas = shown == Shown.REFUSAL ? List.of() : account.quotas(List.of());
        origins.headers().write(quotas, response.getHeaders()::set);
        if ((!quotas.isEmpty() || shown == Shown.REFUSAL)
                && arrival.request().getHeaders().getOrigin() != null) {
            response.getHeaders()
                    .add(
                            HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS,
                            origins.headers().exposed());
        }
        return Mono.empty();
    }

    /** Returns a future that {@link #loggedIn} completes. */
    CompletableFuture<Boolean> awaitLogin() {
        CompletableFuture<Boolean> checked = new CompletableFuture<>();
        loginChecked = checked;
        return checked;
    }

    void loggedIn() {
        account.credentialsAccepted();
        Optional.ofNullable(loginChecked).ifPresent(checked -> checked.complete(true));
    }

    /** Sets the test for a failed login. It runs when the request ends, also if the client has hung up. */
    void watchLogin(BooleanSupplier failed) {
        loginFailed = failed;
    }

    /** As {@link #markFailed}, unless the client's leaving is all that went wrong. */
    void threw(Throwable failure, int status) {
        if (!Failures.isHangUp(failure, response.isCommitted())) {
            markFailed(status);
            markLogin(Failures.loginIn(failure));
        }
    }

    void hungUp() {
        if (!account.hasEnded()) {
            boolean answered = response.isCommitted();
            if (!answered) {
                account.unanswered();
            }
            account.ended(answered ? outcome() : Outcome.CUT_SHORT);
        }
    }

    void end() {
        if (metLoginRule()) {
            String location = response.getHeaders().getFirst(HttpHeaders.LOCATION);
            checkLoginWasCounted(
                    hasPassedSecurity()
                            ? HttpStatus.UNAUTHORIZED.equals(response.getStatusCode())
                                    || failureStatus() == HttpStatus.UNAUTHORIZED.value()
                            : location != null && location.contains("error"));
        }
        CompletableFuture<?> closed = account.holdsSlots() ? arrival.upgradedUntil() : null;
        Entry connection = closed == null ? null : account.keepSlots();
        if (closed != null && connection != null) {
            closed.whenComplete((done, failure) -> connection.freeSlots());
        }
        account.ended(outcome());
    }

    private Outcome outcome() {
        BooleanSupplier failed = loginFailed;
        if (failed != null && !wasPasswordChecked() && failed.getAsBoolean()) {
            markFailed(HttpStatus.UNAUTHORIZED.value());
            // A logout redirects in the same way, so only a request with credentials in its body is a rejected login.
            markLogin(
                    credentials() == LoginAttempt.Credentials.IN_THE_BODY
                            ? Outcome.CredentialCheck.REJECTED
                            : Outcome.CredentialCheck.UNSEEN);
        }
        return outcomeOf(Objects.requireNonNullElse(response.getStatusCode(), HttpStatus.OK)
                .value());
    }
}
