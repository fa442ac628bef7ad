package dev.ratelimit.client;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import org.springframework.http.HttpRequest;
import org.springframework.http.client.ClientHttpRequestExecution;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;

/**
 * Paces a {@code RestClient} or {@code RestTemplate} under a rule that all nodes share, and retries after a 429.
 *
 * <p>A call that can't get its turn within the longest wait throws {@link RateLimitExceededException}. When the tries
 * or the wait run out on the server's 429, that response is returned. Add this interceptor last: on Spring 6 a retry
 * skips those behind it.
 *
 * <pre>{@code
 * RestClient client = RestClient.builder()
 *         .requestInterceptor(new RateLimitInterceptor(rateLimiter, "partner"))
 *         .build();
 * }</pre>
 */
public final class RateLimitInterceptor implements ClientHttpRequestInterceptor {

    /** Waits, so that tests need not. */
    @FunctionalInterface
    interface Sleeper {
        void sleep(Duration duration) throws InterruptedException;
    }

    private final Pacing pacing;
    private final Clock clock;
    private final Sleeper sleeper;

    /** Allows each call 4 tries and 30 seconds of waiting. */
    public RateLimitInterceptor(RateLimiter rateLimiter, String rule) {
        this(rateLimiter, rule, Pacing.DEFAULT_TRIES, Pacing.DEFAULT_WAIT);
    }

    /**
     * Sets the bounds of each call.
     *
     * @param maxTries how often it may be sent, at least once
     * @param maxWait how long it may wait in all, for its turns and between its tries
     */
    public RateLimitInterceptor(RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait) {
        this(rateLimiter, rule, maxTries, maxWait, Clock.systemUTC(), pause -> NANOSECONDS.sleep(pause.toNanos()));
    }

    RateLimitInterceptor(
            RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait, Clock clock, Sleeper sleeper) {
        this.pacing = new Pacing(rateLimiter, rule, maxTries, maxWait);
        this.clock = clock;
        this.sleeper = sleeper;
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        Duration waitLeft = pacing.maxWait();
        int tries = 0;
        while (true) {
            Instant asked = clock.instant();
            Decision decision = pacing.acquire(waitLeft);
            // A rule with a max-wait does its waiting inside the call.
            waitLeft = waitLeft.minus(Duration.between(asked, clock.instant()));
            Duration pause;
            if (decision.isAllowed()) {
                ClientHttpResponse response = SlotHoldingResponse.of(decision, request, body, execution);
                tries++;
                pacing.share(response.getStatusCode(), response.getHeaders(), clock.instant())
                        .join();
                pause = pacing.retryPause(
                        response.getStatusCode(), response.getHeaders(), tries, waitLeft, clock.instant());
                if (pause == null) {
                    return response;
                }
                response.close();
            } else {
                pause = decision.getRetryAfter().orElse(null);
                if (pause == null || pause.compareTo(waitLeft) > 0) {
                    throw new RateLimitExceededException(decision);
                }
            }
            sleep(pause);
            waitLeft = waitLeft.minus(pause);
        }
    }

    private void sleep(Duration pause) throws InterruptedIOException {
        try {
            sleeper.sleep(pause);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new InterruptedIOException("Interrupted while waiting under the rule '" + pacing.rule() + "'");
        }
    }
}
