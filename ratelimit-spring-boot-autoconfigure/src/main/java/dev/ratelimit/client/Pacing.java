package dev.ratelimit.client;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.api.Pauses;
import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.util.Assert;

/** The rule that outgoing calls are sent under, how often each may be sent, and how long it may wait in all. */
record Pacing(RateLimiter limiter, String rule, int maxTries, Duration maxWait) {
    static final int DEFAULT_TRIES = 4;
    static final Duration DEFAULT_WAIT = Duration.ofSeconds(30);

    static final String KEY = Pauses.KEY;

    private static final Pattern SECONDS = Pattern.compile("\\d+");
    private static final long FIRST_BACKOFF_MILLIS = 500;
    private static final int MAX_DOUBLINGS = 6;

    Pacing {
        Assert.isTrue(maxTries >= 1, () -> "maxTries must be at least 1, but was " + maxTries);
        Assert.isTrue(!maxWait.isNegative(), () -> "maxWait can't be negative, but was " + maxWait);
    }

    /** Asks for a turn. The rule's {@code max-wait} is cut to the time that the call has left. */
    Decision acquire(Duration left) {
        Pauses pauses = Pauses.of(limiter);
        return pauses == null || pauses.maxWaitOf(rule).compareTo(left) <= 0
                ? limiter.tryAcquire(rule, KEY)
                : limiter.attempt(rule)
                        .key(KEY)
                        .maxWait(left.isNegative() ? Duration.ZERO : left)
                        .acquire();
    }

    /** Tells all other calls of the pause that a 429 names. */
    CompletableFuture<?> share(HttpStatusCode status, HttpHeaders headers, Instant now) {
        Pauses pauses = Pauses.of(limiter);
        Duration asked = status.isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS) ? askedPause(headers, now) : null;
        return pauses == null || asked == null ? completedFuture(true) : pauses.begin(rule, asked);
    }

    /** How long to wait before the next try. Null unless the answer is a 429, and tries and time are left. */
    @Nullable
    Duration retryPause(HttpStatusCode status, HttpHeaders headers, int tries, Duration left, Instant now) {
        if (!status.isSameCodeAs(HttpStatus.TOO_MANY_REQUESTS) || tries >= maxTries) {
            return null;
        }
        Duration pause = Objects.requireNonNullElseGet(askedPause(headers, now), () -> backoff(tries));
        return pause.compareTo(left) > 0 ? null : pause;
    }

    private static @Nullable Duration askedPause(HttpHeaders headers, Instant now) {
        String retryAfter = Objects.requireNonNullElse(headers.getFirst(HttpHeaders.RETRY_AFTER), "")
                .strip();
        if (SECONDS.matcher(retryAfter).matches()) {
            return Duration.ofSeconds(retryAfter.length() > 18 ? Long.MAX_VALUE : Long.parseLong(retryAfter));
        }
        long retryAtMillis = dateMillis(headers, HttpHeaders.RETRY_AFTER);
        if (retryAtMillis >= 0) {
            // Against the server's own clock, where it shows it.
            long serverMillis = dateMillis(headers, HttpHeaders.DATE);
            return Duration.ofMillis(
                    Math.max(0, retryAtMillis - (serverMillis >= 0 ? serverMillis : now.toEpochMilli())));
        }
        return null;
    }

    private static Duration backoff(int tries) {
        long backoffMillis = FIRST_BACKOFF_MILLIS << Math.min(tries - 1, MAX_DOUBLINGS);
        return Duration.ofMillis(ThreadLocalRandom.current().nextLong(backoffMillis / 2, backoffMillis + 1));
    }

    /** Negative if the header is missing or no date. */
    private static long dateMillis(HttpHeaders headers, String name) {
        try {
            return headers.getFirstDate(name);
        } catch (IllegalArgumentException e) {
            return -1;
        }
    }
}
