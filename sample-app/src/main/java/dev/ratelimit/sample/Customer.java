package dev.ratelimit.sample;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One customer in a flood. It sends at a steady rate, and accounts for every request that falls due. */
final class Customer {
    private static final Duration LATE_AFTER = Duration.ofSeconds(1);
    private static final Duration GIVE_UP_AFTER = Duration.ofSeconds(10);

    private final HttpClient client;
    private final HttpRequest request;
    private final int requestsPerSecond;
    private final int maxWaiting;
    private long due;
    private long served;
    private long late;
    private long shed;
    private long skipped;
    private long failed;
    private int waiting;
    private @Nullable Long lastAnswerMillis;

    /** Each request that fell due is in exactly one count. The time is null if the last request got no answer. */
    record Tally(
            long served,
            long late,
            long shed,
            long skipped,
            long failed,
            int waiting,
            @Nullable Long lastAnswerMillis) {}

    Customer(HttpClient client, URI target, int requestsPerSecond, int maxWaiting) {
        this.client = client;
        this.request = HttpRequest.newBuilder(target).timeout(GIVE_UP_AFTER).build();
        this.requestsPerSecond = requestsPerSecond;
        this.maxWaiting = maxWaiting;
    }

    /** Sends what has fallen due by the time that the flood has run for so long. */
    @SuppressWarnings("FutureReturnValueIgnored") // The tally takes the outcomes.
    synchronized void catchUp(long floodedMillis) {
        for (; due * 1000 < floodedMillis * requestsPerSecond; due++) {
            if (waiting == maxWaiting) {
                skipped++;
            } else {
                waiting++;
                long sentNanos = System.nanoTime();
                client.sendAsync(request, HttpResponse.BodyHandlers.discarding())
                        .whenComplete((response, failure) ->
                                count(response, TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - sentNanos)));
            }
        }
    }

    private synchronized void count(@Nullable HttpResponse<Void> response, long tookMillis) {
        waiting--;
        lastAnswerMillis = response == null ? null : tookMillis;
        int status = response == null ? 0 : response.statusCode();
        if (status == 200 && tookMillis <= LATE_AFTER.toMillis()) {
            served++;
        } else if (status == 200) {
            late++;
        } else if (status == 503 || status == 429) {
            shed++;
        } else {
            failed++;
        }
    }

    synchronized Tally tally() {
        return new Tally(served, late, shed, skipped, failed, waiting, lastAnswerMillis);
    }
}
