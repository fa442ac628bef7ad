package dev.ratelimit.internal.webflux;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Routing;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Collection;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;
import org.springframework.http.server.reactive.ServerHttpResponse;

/** What the limiter keeps about one WebFlux request. */
final class ReactiveOrigin implements Origin {
    private final Account account;
    private final Arrival arrival;
    private volatile ReactiveCaller caller;
    private volatile boolean advanced;
    private volatile @Nullable Routing routing;
    private volatile int failureStatus;
    private volatile BooleanSupplier loginFailed = () -> false;
    private volatile @Nullable RateLimitExceededException lastRefusal;
    private volatile boolean answeredAsRefused;

    ReactiveOrigin(Account account, Arrival arrival, ReactiveCaller caller) {
        this.account = account;
        this.arrival = arrival;
        this.caller = caller;
    }

    @Override
    public CallerContext caller() {
        return caller;
    }

    @Override
    public Account account() {
        return account;
    }

    @Override
    public CompletableFuture<?> fetch(Supplier<Collection<KeySource>> sources) {
        return caller.fetch(sources.get());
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

    /** Null if an annotated method has caught it since, and thrown something else. */
    @Nullable
    RateLimitExceededException lastRefusal() {
        return lastRefusal;
    }

    Arrival arrival() {
        return arrival;
    }

    void advance(ReactiveCaller further) {
        caller = further;
        advanced = true;
    }

    boolean hasPassedSecurity() {
        return advanced;
    }

    /** Null for a request that no rule with a {@code match} counts. */
    @Nullable
    Routing routing() {
        return routing;
    }

    void route(Routing matched) {
        routing = matched;
    }

    /** {@code status} is what the failure stands for if the response shows no error. */
    void markFailed(int status) {
        failureStatus = status;
    }

    /** It is asked when the request ends, also if its client has hung up. */
    void watchLogin(BooleanSupplier failed) {
        loginFailed = failed;
    }

    void markRefused() {
        answeredAsRefused = true;
    }

    boolean isAnsweredAsRefused() {
        return answeredAsRefused;
    }

    Outcome outcome(ServerHttpResponse response) {
        return Outcome.ofRequest(
                Objects.requireNonNullElse(response.getStatusCode(), HttpStatus.OK)
                        .value(),
                loginFailed.getAsBoolean() ? HttpStatus.UNAUTHORIZED.value() : failureStatus);
    }
}
