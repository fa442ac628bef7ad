package dev.ratelimit.internal.aspect;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;

class RunningFuturesTest {
    @AutoClose
    private static final Node NODE = StoreKind.MEMORY
            .withRules("slots: {limit: 1 concurrent}")
            .with(Tasks.class)
            .plain();

    static class Tasks {
        @RateLimited(value = "slots", key = "#caller")
        public CompletableFuture<String> run(String caller, CompletableFuture<String> work) {
            return work;
        }
    }

    private static boolean isFree(String caller) {
        return NODE.limiter().attempt("slots").key(caller).peek().isAllowed();
    }

    @Test
    void aCancelledFutureKeepsItsSlotUntilItsTaskEnds() {
        CompletableFuture<String> work = new CompletableFuture<>();
        NODE.bean(Tasks.class).run("task", work).cancel(true);
        assertThat(isFree("task")).isFalse();
        assertThat(work.complete("done")).isTrue();
        assertThat(isFree("task")).isTrue();
    }

    @Test
    void aFutureThatCanStopItsTaskIsCancelledAtOnce() {
        CompletableFuture<String> work = Mono.<String>never().toFuture();
        NODE.bean(Tasks.class).run("stream", work).cancel(true);
        assertThat(work).isCancelled();
        assertThat(isFree("stream")).isTrue();
    }

    @Test
    void aFutureThatNothingCompletesIsCancelledInTheEnd() {
        CompletableFuture<String> work = new CompletableFuture<>();
        RunningFutures.cancelAfter(Duration.ofMillis(1), NODE.bean(Tasks.class).run("poll", work));
        Waits.until("its slot is free", () -> isFree("poll"));
        assertThat(work).isCancelled();
    }
}
