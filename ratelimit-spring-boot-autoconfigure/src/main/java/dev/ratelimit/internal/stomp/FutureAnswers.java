package dev.ratelimit.internal.stomp;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.origin.Origins;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.messaging.Message;
import org.springframework.messaging.handler.invocation.AsyncHandlerMethodReturnValueHandler;

/** Keeps a message's slots until the future or {@code Mono} that its handler has returned is done. */
public record FutureAnswers(AsyncHandlerMethodReturnValueHandler answers, Origins origins)
        implements AsyncHandlerMethodReturnValueHandler {

    @Override
    public boolean supportsReturnType(MethodParameter type) {
        return answers.supportsReturnType(type);
    }

    @Override
    public boolean isAsyncReturnValue(Object value, MethodParameter type) {
        return answers.isAsyncReturnValue(value, type);
    }

    @Override
    public void handleReturnValue(@Nullable Object value, MethodParameter type, Message<?> message) throws Exception {
        answers.handleReturnValue(value, type, message);
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for the store.
    public @Nullable CompletableFuture<?> toCompletableFuture(Object value, MethodParameter type) {
        CompletableFuture<?> work = answers.toCompletableFuture(value, type);
        Entry slots = work == null ? null : origins.current().account().keepSlots();
        if (work == null || slots == null) {
            return work;
        }
        // The slots are freed before the answer goes out. A stage of the work's own would wrap its exception.
        CompletableFuture<Object> answer = new CompletableFuture<>();
        work.whenComplete((result, failure) -> {
            slots.freeSlots();
            if (failure == null) {
                answer.complete(result);
            } else {
                answer.completeExceptionally(failure);
            }
        });
        return answer;
    }
}
