package dev.ratelimit.sample;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import java.util.concurrent.CompletableFuture;
import org.springframework.stereotype.Component;

/** Works outside any request, and knows only whose job it is. */
@Component
class BatchWorker {
    private final RateLimiter rateLimiter;

    BatchWorker(RateLimiter rateLimiter) {
        this.rateLimiter = rateLimiter;
    }

    /** Gives whether the organisation could afford the job. */
    CompletableFuture<Boolean> run(String organisation, int tokens) {
        return rateLimiter
                .attempt("monthly-tokens")
                .caller("bean:organisation", organisation)
                .plan(Accounts.planOf(organisation))
                .cost(tokens)
                .acquireAsync()
                .thenApply(Decision::isAllowed);
    }
}
