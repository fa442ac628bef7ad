package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.core.RedisTemplate;

/** One way to one Redis server. It never reconnects or resends, since a lost reply may have been a charge. */
interface Connection extends AutoCloseable {

    /** Never blocks. {@code asking} sends ASKING first. */
    CompletableFuture<byte[]> eval(Invocation invocation, boolean asking);

    /** False once it is known to be closed. Asks the server nothing. */
    default boolean isOpen() {
        return true;
    }

    @Override
    void close();

    /** The message of the error at the bottom of a failure: for an error reply, its text. */
    static String rootMessage(Throwable failure) {
        return String.valueOf(NestedExceptionUtils.getMostSpecificCause(failure).getMessage());
    }

    /** Waits for a background call. Any way of not getting an answer is a {@link StoreUnavailableException}. */
    static <T> T await(Future<T> answer, Duration timeout) {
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
            throw new StoreUnavailableException(rootMessage(e), e);
        }
    }

    /** A template of our own: the application's may have other serializers, or join its transactions. */
    static RedisTemplate<byte[], byte[]> privateTemplate(RedisConnectionFactory factory) {
        RedisTemplate<byte[], byte[]> template = new RedisTemplate<>();
        template.setConnectionFactory(factory);
        template.setEnableDefaultSerializer(false);
        template.setExposeConnection(true);
        template.afterPropertiesSet();
        return template;
    }

    /** Sends the calls that the supplier makes together, where the client can. It must not wait for them. */
    default <T> T inOneWrite(Supplier<T> calls) {
        return calls.get();
    }
}
