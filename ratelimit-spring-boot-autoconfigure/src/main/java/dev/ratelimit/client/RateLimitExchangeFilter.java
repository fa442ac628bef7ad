package dev.ratelimit.client;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimiter;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.atomic.AtomicBoolean;
import org.springframework.http.HttpHeaders;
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
    private final Pacing pacing;

    /** Allows each call 4 tries and 30 seconds of waiting. */
    public RateLimitExchangeFilter(RateLimiter rateLimiter, String rule) {
        this(rateLimiter, rule, Pacing.DEFAULT_TRIES, Pacing.DEFAULT_WAIT);
    }

    /**
     * Sets the bounds of each call.
     *
     * @param maxTries how often it may be sent, at least once
     * @param maxWait how long it may wait in all, for its turns and between its tries
     */
    public RateLimitExchangeFilter(RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait) {
        this.pacing = new Pacing(rateLimiter, rule, maxTries, maxWait);
    }

    @Override
    public Mono<ClientResponse> filter(ClientRequest request, ExchangeFunction next) {
        return send(Mono.defer(() -> next.exchange(request)), 1, pacing.maxWait());
    }

    private Mono<ClientResponse> send(Mono<ClientResponse> call, int nthTry, Duration mayWait) {
        return Mono.fromFuture(() -> pacing.limiter()
                        .attempt(pacing.rule())
                        .key(Pacing.KEY)
                        .maxWait(mayWait)
                        .acquireAsync())
                .doOnDiscard(Decision.class, Decision::close)
                .elapsed()
                .flatMap(timed -> {
                    Decision decision = timed.getT2();
                    Duration left = mayWait.minusMillis(Math.min(timed.getT1(), mayWait.toMillis()));
                    if (decision.isAllowed()) {
                        return exchange(call, decision)
                                .flatMap(response -> retryIfRefused(response, call, nthTry, left));
                    }
                    // There was no place to wait in, the server has asked for a pause, or the store is away.
                    return decision.getRetryAfter()
                            .filter(pause -> pause.compareTo(left) <= 0)
                            .map(pause -> sendAfter(pause, call, nthTry, left))
                            .orElseGet(() -> Mono.error(new RateLimitExceededException(decision)));
                });
    }

    /** The call keeps its concurrency slots until its body has been read or released. */
    private static Mono<ClientResponse> exchange(Mono<ClientResponse> call, Decision decision) {
        AtomicBoolean answered = new AtomicBoolean();
        return call.map(response -> {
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
            ClientResponse response, Mono<ClientResponse> call, int nthTry, Duration left) {
        HttpHeaders headers = response.headers().asHttpHeaders();
        Duration pause = pacing.retryPause(response.statusCode(), headers, nthTry, left, Instant.now());
        Mono<?> shared = Mono.fromFuture(pacing.share(response.statusCode(), headers, Instant.now()), true);
        return pause == null
                ? shared.thenReturn(response)
                : response.releaseBody().then(shared).then(sendAfter(pause, call, nthTry + 1, left));
    }

    private Mono<ClientResponse> sendAfter(Duration pause, Mono<ClientResponse> call, int nthTry, Duration left) {
        return Mono.delay(pause).then(send(call, nthTry, left.minus(pause)));
    }
}
