package dev.ratelimit.sample;

import dev.ratelimit.Decision;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.security.Principal;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.http.HttpStatus;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;

/** Sells tokens by the month. It stands in for a language model, which here says the same word again and again. */
@RestController
@RequestMapping("/v1")
class PaidApi {
    private final RateLimiter rateLimiter;
    private final BatchWorker worker;
    private final UsageWarnings warnings;
    private final Executor model;

    record Token(String text, int used) {}

    record Usage(long limit, long remaining, Instant resetAt, List<String> warnings) {}

    PaidApi(
            RateLimiter rateLimiter,
            BatchWorker worker,
            UsageWarnings warnings,
            @Qualifier("applicationTaskExecutor") Executor model) {
        this.rateLimiter = rateLimiter;
        this.worker = worker;
        this.warnings = warnings;
        this.model = model;
    }

    @GetMapping("/stream")
    @RateLimited(
            value = "monthly-tokens",
            cost = "#maxTokens > 0 ? #maxTokens : 0",
            settle = "#result?.used ?: (#error == null ? 1 : 0)")
    public SseEmitter stream(
            @RequestParam int maxTokens,
            @RequestParam(defaultValue = "20") int words,
            @RequestParam(defaultValue = "false") boolean fails) {
        SseEmitter events = new SseEmitter();
        model.execute(() -> {
            try {
                for (int used = 1; used <= Math.min(words, maxTokens); used++) {
                    events.send(new Token("word", used));
                }
                if (fails) {
                    events.completeWithError(new IllegalStateException("The model has failed"));
                } else {
                    events.complete();
                }
            } catch (IOException hungUp) {
                events.completeWithError(hungUp);
            }
        });
        return events;
    }

    @GetMapping("/usage")
    Usage usage(Principal user) {
        Decision standing = rateLimiter.attempt("monthly-tokens").peek();
        if (standing.getQuotas().isEmpty()) {
            throw new RateLimitExceededException(standing);
        }
        Quota quota = standing.getQuotas().get(0);
        return new Usage(
                quota.getLimit(),
                quota.getRemaining(),
                quota.getResetAt(),
                warnings.of(Accounts.organisationOf(user.getName())));
    }

    @PostMapping("/batches")
    CompletableFuture<Boolean> batch(@Nullable Principal user, @RequestParam int tokens) {
        String organisation = user == null ? null : Accounts.organisationOf(user.getName());
        if (organisation == null || tokens < 0) {
            throw new ResponseStatusException(organisation == null ? HttpStatus.FORBIDDEN : HttpStatus.BAD_REQUEST);
        }
        return worker.run(organisation, tokens);
    }
}
