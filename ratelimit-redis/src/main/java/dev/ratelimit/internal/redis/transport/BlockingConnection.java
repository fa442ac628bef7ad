package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.data.redis.connection.RedisScriptingCommands;
import org.springframework.data.redis.connection.ReturnType;
import org.springframework.data.redis.core.RedisCallback;
import org.springframework.data.redis.core.RedisTemplate;

/** Runs scripts through any connection factory, on a bounded executor, so that a caller can stop waiting. */
final class BlockingConnection implements Connection {

    private static final int THREADS = 8;
    private static final int QUEUE_CAPACITY = 1024;

    private final RedisTemplate<byte[], byte[]> template;
    private final Executor executor;
    private volatile boolean closed;

    BlockingConnection(RedisConnectionFactory factory, Executor executor) {
        this.template = Connection.privateTemplate(factory);
        this.executor = executor;
    }

    static ExecutorService newExecutor() {
        BlockingQueue<Runnable> queue = new ArrayBlockingQueue<>(QUEUE_CAPACITY);
        return new ThreadPoolExecutor(THREADS, THREADS, 0, TimeUnit.SECONDS, queue, Periodic.daemons("redis"));
    }

    @Override
    public CompletableFuture<byte[]> eval(Invocation invocation, boolean asking) {
        RedisCallback<byte[]> callback = connection -> run(connection.scriptingCommands(), invocation);
        Supplier<byte[]> call = () -> {
            checkOpen();
            return requireNonNull(template.execute(callback));
        };
        try {
            return CompletableFuture.supplyAsync(call, executor);
        } catch (RejectedExecutionException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private byte[] run(RedisScriptingCommands commands, Invocation invocation) {
        byte[][] values = Stream.concat(invocation.keys().stream(), invocation.arguments().stream())
                .toArray(byte[][]::new);
        int keyCount = invocation.keys().size();
        // Getting a connection may have outlasted the outage, and nothing from it may be charged afterwards.
        checkOpen();
        try {
            return requireNonNull(commands.evalSha(invocation.script().sha(), ReturnType.VALUE, keyCount, values));
        } catch (RuntimeException e) {
            if (!Connection.rootMessage(e).startsWith("NOSCRIPT")) {
                throw e;
            }
            return requireNonNull(
                    commands.eval(Invocation.text(invocation.script().source()), ReturnType.VALUE, keyCount, values));
        }
    }

    private void checkOpen() {
        if (closed) {
            throw new StoreUnavailableException("The connection was given up", null);
        }
    }

    @Override
    public void close() {
        closed = true;
    }
}
