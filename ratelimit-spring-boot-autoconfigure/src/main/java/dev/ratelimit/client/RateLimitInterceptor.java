package dev.ratelimit.client;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.TimeUnit;
import org.springframework.http.HttpRequest;
import org.springframework.http.HttpStatus;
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

    private final RateLimiter rateLimiter;
    private final String rule;
    private final CallBounds bounds;
    private final Clock clock;
    private final Sleeper sleeper;

    /** Allows each call 4 tries and 30 seconds of waiting. */
    public RateLimitInterceptor(RateLimiter rateLimiter, String rule) {
        this(rateLimiter, rule, CallBounds.DEFAULT.maxTries(), CallBounds.DEFAULT.maxWait());
    }

    /**
     * Sets the bounds of each call.
     *
     * @param maxTries how often it may be sent, at least once
     * @param maxWait how long it may wait in all, for its turns and between its tries
     */
    public RateLimitInterceptor(RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait) {
        this(
                rateLimiter,
                rule,
                maxTries,
                maxWait,
                Clock.systemUTC(),
                duration -> TimeUnit.NANOSECONDS.sleep(duration.toNanos()));
    }

    RateLimitInterceptor(
            RateLimiter rateLimiter, String rule, int maxTries, Duration maxWait, Clock clock, Sleeper sleeper) {
        this.rateLimiter = rateLimiter;
        this.rule = rule;
        this.bounds = new CallBounds(maxTries, maxWait);
        this.clock = clock;
        this.sleeper = sleeper;
    }

    @Override
    public ClientHttpResponse intercept(HttpRequest request, byte[] body, ClientHttpRequestExecution execution)
            throws IOException {
        Duration waitLeft = bounds.maxWait();
        int tries = 0;
        while (true) {
            Instant asked = clock.instant();
            Decision decision = rateLimiter.tryAcquire(rule, CallBounds.KEY);
            // A rule with a max-wait does its waiting inside the call.
            waitLeft = waitLeft.minus(Duration.between(asked, clock.instant()));
            Duration pause;
            if (decision.isAllowed()) {
                ClientHttpResponse response = SlotHoldingResponse.of(decision, request, body, execution);
                if (!response.getStatusCode().isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS)
                        || ++tries >= bounds.maxTries()) {
                    return response;
                }
                pause = RetryPause.after(response.getHeaders(), tries, clock.instant());
                if (pause.compareTo(waitLeft) > 0) {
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
            throw new InterruptedIOException("Interrupted while waiting under the rule '" + rule + "'");
        }
    }
}
