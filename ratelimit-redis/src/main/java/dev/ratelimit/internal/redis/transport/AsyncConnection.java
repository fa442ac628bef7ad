package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.redis.script.Invocation;
import io.lettuce.core.api.StatefulConnection;
import io.lettuce.core.api.async.RedisAsyncCommands;
import io.lettuce.core.cluster.api.async.RedisClusterAsyncCommands;
import io.lettuce.core.codec.ByteArrayCodec;
import io.lettuce.core.output.ByteArrayOutput;
import io.lettuce.core.output.NestedMultiOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisTemplate;

/** A Lettuce connection, on which the calling thread writes and the I/O thread completes the reply. */
final class AsyncConnection implements Connection {

    private static final ByteArrayCodec CODEC = ByteArrayCodec.INSTANCE;

    private final LettuceConnectionFactory factory;
    private final StatefulConnection<byte[], byte[]> socket;
    private final RedisTemplate<byte[], byte[]> template;

    /** Connects now, so that no request does it under the factory's lock. */
    @SuppressWarnings(
            "deprecation") // Spring hands out the commands, and only this leads from them to their connection.
    AsyncConnection(LettuceConnectionFactory factory) {
        this.factory = factory;
        this.template = Connection.privateTemplate(factory);
        try {
            factory.start();
            this.socket =
                    withCommands(commands -> ((RedisAsyncCommands<byte[], byte[]>) commands).getStatefulConnection());
        } catch (RuntimeException e) {
            // The node is stopping, and with the flag set Spring would log a failed clean-up.
            Thread.interrupted();
            factory.destroy();
            throw e;
        }
    }

    @Override
    public CompletableFuture<byte[]> eval(Invocation invocation, boolean asking) {
        return send(CommandType.EVALSHA, Invocation.text(invocation.script().sha()), invocation, asking)
                .exceptionallyCompose(failure -> Connection.rootMessage(failure).startsWith("NOSCRIPT")
                        ? send(
                                CommandType.EVAL,
                                Invocation.text(invocation.script().source()),
                                invocation,
                                asking)
                        : CompletableFuture.failedFuture(failure));
    }

    @Override
    public synchronized <T> T inOneWrite(Supplier<T> calls) {
        socket.setAutoFlushCommands(false);
        try {
            return calls.get();
        } finally {
            socket.setAutoFlushCommands(true);
            socket.flushCommands();
        }
    }

    /** Sends a command whose reply is an array. */
    CompletableFuture<List<Object>> query(String command, String... arguments) {
        CommandArgs<byte[], byte[]> args = new CommandArgs<>(CODEC);
        Stream.of(arguments).forEach(args::add);
        return withCommands(commands ->
                        commands.dispatch(CommandType.valueOf(command), new NestedMultiOutput<>(CODEC), args))
                .toCompletableFuture();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // If ASKING fails, so does the command behind it.
    private CompletableFuture<byte[]> send(CommandType type, byte[] script, Invocation invocation, boolean asking) {
        CommandArgs<byte[], byte[]> args =
                new CommandArgs<>(CODEC).add(script).add(invocation.keys().size());
        invocation.keys().forEach(args::add);
        invocation.arguments().forEach(args::add);
        try {
            return withCommands(commands -> {
                if (asking) {
                    commands.asking();
                }
                return commands.dispatch(type, new ByteArrayOutput<>(CODEC), args)
                        .toCompletableFuture();
            });
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /**
     * One thread at a time, so that nothing comes between ASKING and its command, and no event loop parks in Lettuce.
     */
    @SuppressWarnings("unchecked")
    private synchronized <T> T withCommands(Function<RedisClusterAsyncCommands<byte[], byte[]>, T> action) {
        RedisCallback<T> callback = connection ->
                action.apply((RedisClusterAsyncCommands<byte[], byte[]>) connection.getNativeConnection());
        return requireNonNull(template.execute(callback));
    }

    @Override
    public boolean isOpen() {
        return socket.isOpen();
    }

    @Override
    public void close() {
        factory.destroy();
    }
}
