package dev.ratelimit.client;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimiter;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.http.HttpStatus;
import org.springframework.web.reactive.function.client.ClientRequest;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.ExchangeFunction;
import reactor.core.publisher.Mono;

/**
 * Paces a {@code WebClient} under a rule that all nodes share, and retries after a 429. No thread waits.
 *
 * <p>A call that can't get its turn within the longest wait fails with {@link RateLimitExceededException}. When the
 * tries or the wait run out on the server's 429, that response is returned. A retry subscribes to the body again.
 *
 * <pre>{@code
 * WebClient client = WebClient.builder()
 *         .filter(new RateLimitExchangeFilter(rateLimiter, "partner"))
 *         .build();
 * }</pre>
 */
public final class RateLimitExchangeFilter implements ExchangeFilterFunction {
    private final RateLimiter rateLimiter;
    private final String rule;
    private final CallBounds bounds;

    /** Allows each call 4 tries and 30 seconds of waiting. */
    public RateLimitExchangeFilter(RateLimiter rateLimiter, String rule) {
        this(rateLimiter, rule, CallBounds.DEFAULT.maxTries(), CallBounds.DEFAULT.maxWait());
    }

    /**
     * Sets the bounds of each call.
     *
     * @param maxTries how often it may be sent, at least once
     * @param maxWait how long it may wait in all, for its turns and between its tries
     */
    public RateLimitExchangeFilter(RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait) {
        this.rateLimiter = rateLimiter;
        this.rule = rule;
        this.bounds = new CallBounds(maxTries, maxWait);
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        return send(request, next, 1, bounds.maxWait());
    }

    private Mono<ClientResponse> send(ClientRequest request, ExchangeFunction next, int nthTry, Duration mayWait) {
        return Mono.fromFuture(() -> rateLimiter
                        .attempt(rule)
                        .key(CallBounds.KEY)
                        .maxWait(mayWait)
                        .acquireAsync())
                .doOnDiscard(Decision.class, Decision::close)
                .elapsed()
                .flatMap(timed -> {
                    Decision decision = timed.getT2();
                    Duration left = mayWait.minusMillis(Math.min(timed.getT1(), mayWait.toMillis()));
                    if (decision.isAllowed()) {
                        return exchange(request, next, decision)
                                .flatMap(response -> retryIfRefused(response, request, next, nthTry, left));
                    }
                    // There was no place to wait in, or Redis is away.
                    return decision.getRetryAfter()
                            .filter(pause -> pause.compareTo(left) <= 0)
                            .map(pause -> sendAfter(pause, request, next, nthTry, left))
                            .orElseGet(() -> Mono.error(new RateLimitExceededException(decision)));
                });
    }

    /** The call keeps its concurrency slots until its body has been read or released. */
    private static Mono<ClientResponse> exchange(ClientRequest request, ExchangeFunction next, Decision decision) {
        AtomicBoolean answered = new AtomicBoolean();
        return Mono.defer(() -> next.exchange(request))
                .map(response -> {
                    answered.set(true);
                    return response.mutate()
                            .body(body -> body.doOnTerminate(decision::close).doOnCancel(decision::close))
                            .build();
                })
                .doOnError(failure -> decision.close())
                .doFinally(signal -> {
                    if (!answered.get()) {
                        decision.close();
                    }
                });
    }

    private Mono<ClientResponse> retryIfRefused(
            ClientResponse response, ClientRequest request, ExchangeFunction next, int nthTry, Duration left) {
        if (!response.statusCode().isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS) || nthTry >= bounds.maxTries()) {
            return Mono.just(response);
        }
        Duration pause = RetryPause.after(response.headers().asHttpHeaders(), nthTry, Instant.now());
        return pause.compareTo(left) > 0
                ? Mono.just(response)
                : response.releaseBody().then(sendAfter(pause, request, next, nthTry + 1, left));
    }

    private Mono<ClientResponse> sendAfter(
            Duration pause, ClientRequest request, ExchangeFunction next, int nthTry, Duration left) {
        return Mono.delay(pause).then(send(request, next, nthTry, left.minus(pause)));
    }
}
