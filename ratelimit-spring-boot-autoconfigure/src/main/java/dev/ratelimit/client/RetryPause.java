package dev.ratelimit.client;

import java.time.Duration;
import java.time.Instant;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;
import org.springframework.http.HttpHeaders;

/** How long to wait after a server's 429. */
final class RetryPause {
    private static final Pattern SECONDS = Pattern.compile("\\d+");
    private static final long FIRST_BACKOFF_MILLIS = 500;
    private static final int MAX_DOUBLINGS = 6;

    private RetryPause() {}

    static Duration after(HttpHeaders headers, int tries, Instant now) {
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
