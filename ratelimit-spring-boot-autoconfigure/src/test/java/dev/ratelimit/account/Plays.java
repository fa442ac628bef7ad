package dev.ratelimit.account;

import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.servlet.HandlerInterceptor;
import org.springframework.web.servlet.config.annotation.InterceptorRegistry;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurer;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** An application whose requests do whatever their seed says, and note the work that really began. */
@Configuration(proxyBeanMethods = false)
@EnableAsync
@Import({Plays.Work.class, Plays.Elsewhere.class, Plays.Handlers.class})
class Plays implements WebMvcConfigurer {
    static final Map<String, Play> RUNNING = new ConcurrentHashMap<>();

    enum Ending {
        OK,
        BAD_REQUEST,
        EXCEPTION,
        REFUSAL,
        OWN_429,
        CALLABLE,
        DEFERRED,
        TIMEOUT,
        HANG_UP
    }

    /** One request. */
    static final class Play {
        final Random random;
        final Ending ending;
        final Map<String, Integer> calls = new ConcurrentHashMap<>();
        final AtomicLong statedUnits = new AtomicLong();
        final AtomicLong codeUnits = new AtomicLong();
        final AtomicLong failures = new AtomicLong();
        final CompletableFuture<Boolean> answered = new CompletableFuture<>();
        volatile CompletableFuture<?> leftRunning = CompletableFuture.completedFuture(true);

        Play(long seed) {
            random = new Random(new SplittableRandom(seed).nextLong());
            ending = Ending.values()[random.nextInt(Ending.values().length)];
        }

        void began(String method) {
            calls.merge(method, 1, Integer::sum);
        }

        int callsOf(String method) {
            return calls.getOrDefault(method, 0);
        }
    }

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
    }

    static class Elsewhere {
        @Async
        public CompletableFuture<Boolean> run(Runnable body) {
            body.run();
            return CompletableFuture.completedFuture(true);
        }
    }

    @RestController
    static class Handlers {
        private final Work work;
        private final Elsewhere elsewhere;
        private final RateLimiter limiter;

        Handlers(Work work, Elsewhere elsewhere, RateLimiter limiter) {
            this.work = work;
            this.elsewhere = elsewhere;
            this.limiter = limiter;
        }

        @GetMapping({"/play/plain", "/play/late", "/play/intercepted"})
        public Object plain(@RequestHeader("K") String caller) {
            return play(RUNNING.get(caller));
        }

        @GetMapping("/play/annotated")
        @RateLimited("all")
        @RateLimited("slots")
        public Object annotated(@RequestHeader("K") String caller) {
            return play(RUNNING.get(caller));
        }

        @GetMapping("/play/shut")
        @RateLimited(value = "all", cost = "3")
        @RateLimited("shut")
        public Object shut(@RequestHeader("K") String caller) {
            return play(RUNNING.get(caller));
        }

        @GetMapping("/left")
        public String left(@RequestParam List<String> rules) {
            return rules.stream()
                    .map(rule -> {
                        try (Decision decision = limiter.attempt(rule).cost(0).acquire()) {
                            return decision.getQuotas().get(0).getRemaining();
                        }
                    })
                    .toList()
                    .toString();
        }

        private Object play(Play play) {
            play.began("handler");
            steps(play, 3);
            if (play.random.nextInt(4) == 0) {
                play.leftRunning = elsewhere.run(() -> {
                    play.answered.join();
                    steps(play, 2);
                });
            }
            return switch (play.ending) {
                case OK -> "ok";
                case BAD_REQUEST -> ResponseEntity.badRequest().build();
                case EXCEPTION -> throw new ResponseStatusException(HttpStatus.CONFLICT);
                case REFUSAL -> {
                    work.neverRuns();
                    yield "unreachable";
                }
                case OWN_429 -> {
                    quietly(work::neverRuns);
                    yield ResponseEntity.status(429).build();
                }
                case CALLABLE ->
                    (Callable<String>) () -> {
                        steps(play, 2);
                        return "ok";
                    };
                case DEFERRED -> elsewhere.run(() -> steps(play, 2));
                case TIMEOUT -> new DeferredResult<String>(1L);
                case HANG_UP ->
                    (StreamingResponseBody) out -> {
                        while (true) {
                            out.write(new byte[8192]);
                            out.flush();
                        }
                    };
            };
        }

        private void steps(Play play, int depth) {
            for (int left = depth == 0 ? 0 : play.random.nextInt(4); left > 0; left--) {
                quietly(() -> step(play, depth));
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

        private static void quietly(Runnable step) {
            Throwable failure = catchThrowable(step::run);
            Throwable cause = failure instanceof CompletionException ? failure.getCause() : failure;
            if (cause != null
                    && !(cause instanceof RateLimitExceededException)
                    && !"failed on purpose".equals(cause.getMessage())) {
                throw new AssertionError(cause);
            }
        }
    }

    private final Work work;

    Plays(Work work) {
        this.work = work;
    }

    @Override
    public void addInterceptors(InterceptorRegistry registry) {
        registry.addInterceptor(new HandlerInterceptor() {
                    @Override
                    public boolean preHandle(HttpServletRequest request, HttpServletResponse response, Object handler) {
                        work.neverRuns();
                        return true;
                    }
                })
                .addPathPatterns("/play/intercepted");
    }
}
