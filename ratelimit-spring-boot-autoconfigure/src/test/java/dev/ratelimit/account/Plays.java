package dev.ratelimit.account;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.http.HttpStatus;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Mono;

/** The part of the application that both web stacks share. It does whatever a play says, and notes the work that began. */
@Configuration(proxyBeanMethods = false)
@EnableAsync
@Import({Plays.Work.class, Plays.Elsewhere.class})
class Plays {
    /** More than the sockets hold, so that it is still being written when the client leaves. */
    static final byte[] LARGE_ANSWER = new byte[8 << 20];

    private final Map<String, Play> byCaller = new ConcurrentHashMap<>();

    static class Work {
        @RateLimited("all")
        @RateLimited("inner")
        public void first(Play play, Runnable body) {
            play.began("first");
            body.run();
        }

        @RateLimited("all")
        @RateLimited("inner")
        @RateLimited("slots")
        public void second(Play play, Runnable body) {
            play.began("second");
            body.run();
        }

        @RateLimited(value = "all", cost = "#estimate", settle = "#result")
        @RateLimited("slots")
        public long priced(Play play, long estimate, long used, Runnable body) {
            play.began("priced");
            play.statedUnits.addAndGet(estimate);
            body.run();
            play.statedUnits.addAndGet(used - estimate);
            return used;
        }

        @RateLimited("guesses")
        public void guess(Play play, Runnable body) {
            play.failures.incrementAndGet();
            body.run();
            play.failures.decrementAndGet();
        }

        @RateLimited("all")
        @RateLimited("slots")
        @RateLimited("shut")
        public void neverRuns() {}

        @RateLimited("all")
        @RateLimited("slots")
        @RateLimited("shut")
        public Mono<Void> neverSubscribed() {
            return Mono.empty();
        }
    }

    static class Elsewhere {
        @Async
        public CompletableFuture<Boolean> run(Runnable body) {
            body.run();
            return CompletableFuture.completedFuture(true);
        }
    }

    private final Work work;
    private final Elsewhere elsewhere;
    private final RateLimiter limiter;

    Plays(Work work, Elsewhere elsewhere, RateLimiter limiter) {
        this.work = work;
        this.elsewhere = elsewhere;
        this.limiter = limiter;
    }

    void add(Play play) {
        byCaller.put(play.caller, play);
    }

    Play of(@Nullable String caller) {
        return requireNonNull(byCaller.get(caller));
    }

    /** What the current request's caller has left under each rule. */
    String left(List<String> rules) {
        return rules.stream()
                .map(rule -> {
                    try (Decision decision = limiter.attempt(rule).cost(0).acquire()) {
                        return decision.getQuotas().get(0).getRemaining();
                    }
                })
                .toList()
                .toString();
    }

    /** A handler's body, up to its answer. Gives the answer's status, unless the play ends in an exception. */
    HttpStatus handle(Play play) {
        play.track(() -> {
            play.began("handler");
            steps(play, 3);
            play.passing(Play.Leaving.IN_HANDLER).join();
            steps(play, 1);
            if (play.random.nextInt(4) == 0) {
                play.track(elsewhere.run(() -> {
                    play.left.join();
                    steps(play, 2);
                }));
            }
        });
        return switch (play.ending) {
            case BAD_REQUEST -> HttpStatus.BAD_REQUEST;
            case EXCEPTION -> throw new ResponseStatusException(HttpStatus.CONFLICT);
            case REFUSAL -> {
                work.neverRuns();
                throw new AssertionError("unreachable");
            }
            case OWN_429 -> {
                quietly(play, work::neverRuns);
                yield HttpStatus.TOO_MANY_REQUESTS;
            }
            default -> HttpStatus.OK;
        };
    }

    /** The work behind an asynchronous answer. */
    String finish(Play play) {
        play.track(() -> steps(play, 2));
        return play.succeed("ok");
    }

    CompletableFuture<Boolean> finishElsewhere(Play play) {
        return play.track(elsewhere.run(() -> finish(play))).copy();
    }

    private void steps(Play play, int depth) {
        for (int left = depth == 0 ? 0 : play.random.nextInt(4); left > 0; left--) {
            quietly(play, () -> step(play, depth));
        }
    }

    private void step(Play play, int depth) {
        Random random = play.random;
        Runnable body = () -> {
            steps(play, depth - 1);
            switch (random.nextInt(6)) {
                case 0 -> throw new IllegalStateException("failed on purpose");
                case 1 -> work.neverRuns();
                default -> {}
            }
        };
        switch (random.nextInt(7)) {
            case 0 -> work.first(play, body);
            case 1 -> work.second(play, body);
            case 2 -> work.priced(play, random.nextInt(6), random.nextInt(6), body);
            case 3 -> work.guess(play, body);
            case 4 -> elsewhere.run(body).join();
            case 5 -> inCode(play);
            default ->
                random.ints(4, 0, 2)
                        .mapToObj(which -> elsewhere.run(() -> quietly(
                                play,
                                which == 0 ? () -> work.first(play, () -> {}) : () -> work.second(play, () -> {}))))
                        .toList()
                        .forEach(CompletableFuture::join);
        }
    }

    private void inCode(Play play) {
        Attempt attempt = limiter.attempt("all").cost(play.random.nextInt(4));
        long used = play.random.nextInt(4);
        try (Decision decision = play.random.nextBoolean()
                        ? attempt.acquire()
                        : attempt.acquireAsync().join();
                Decision slot = limiter.attempt("slots").acquireAsync().join()) {
            decision.settle(used);
            slot.settle(used);
            play.codeUnits.addAndGet(decision.isAllowed() ? used : 0);
        }
    }

    private static void quietly(Play play, Runnable step) {
        Throwable failure = catchThrowable(step::run);
        Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
        if (cause != null
                && !(cause instanceof RateLimitExceededException)
                && !"failed on purpose".equals(cause.getMessage())) {
            play.surprises.add(cause);
        }
    }
}
