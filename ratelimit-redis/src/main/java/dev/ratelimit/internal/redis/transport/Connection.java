package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.redis.script.Invocation;
import java.util.concurrent.CompletableFuture;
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
