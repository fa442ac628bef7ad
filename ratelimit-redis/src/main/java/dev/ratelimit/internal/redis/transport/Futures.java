package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

final class Futures {

    private Futures() {}

    /** Waits for a background call. Any way of not getting an answer is a {@link StoreUnavailableException}. */
    static <T> T get(Future<T> answer, Duration timeout) {
        try {
            return answer.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new StoreUnavailableException("Interrupted", e);
        } catch (TimeoutException e) {
            answer.cancel(false);
            throw new StoreUnavailableException("no answer within " + timeout.toMillis() + " ms", null);
        } catch (CancellationException e) {
            throw new StoreUnavailableException("no answer in time", null);
        } catch (ExecutionException e) {
            throw new StoreUnavailableException(Connection.rootMessage(e), e);
        }
    }
}
