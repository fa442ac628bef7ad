package dev.ratelimit.testing;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.FileSystemUtils;

/** A server process that can be frozen, killed and started again. It ends with this JVM at the latest. */
public final class RedisProcess implements AutoCloseable {
    /** Names another server binary, such as Valkey's. */
    public static final String BINARY_VARIABLE = "RATELIMIT_TEST_SERVER";

    private static final Set<Process> RUNNING = ConcurrentHashMap.newKeySet();

    static {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> RUNNING.forEach(Process::destroyForcibly)));
    }

    private final int port = Ports.free();
    private final Path directory;
    private final boolean sentinel;
    private @Nullable Process process;

    /** Prepares a server with these lines of configuration, without starting it. */
    public RedisProcess(String... configuration) {
        this.sentinel = Stream.of(configuration).anyMatch(line -> line.startsWith("sentinel"));
        try {
            this.directory = Files.createTempDirectory("ratelimit-redis");
            String basics =
                    "port " + port + "\nbind 127.0.0.1\n" + (sentinel ? "" : "save \"\"\nrepl-diskless-sync-delay 0\n");
            Files.writeString(directory.resolve("redis.conf"), basics + String.join("\n", configuration) + "\n");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public RedisProcess start() {
        List<String> command =
                new ArrayList<>(List.of(System.getenv().getOrDefault(BINARY_VARIABLE, "redis-server"), "redis.conf"));
        command.addAll(sentinel ? List.of("--sentinel") : List.of());
        Path log = directory.resolve("log");
        try {
            Process started = new ProcessBuilder(command)
                    .directory(directory.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(log.toFile())
                    .start();
            process = started;
            RUNNING.add(started);
            Waits.until("the server listens", () -> {
                Assert.state(started.isAlive(), "The server ended: " + Files.readString(log));
                return Files.readString(log).matches("(?s).*(Ready to accept|Sentinel ID is).*");
            });
            return this;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public int port() {
        return port;
    }

    public String address() {
        return "127.0.0.1:" + port;
    }

    public String url() {
        return "redis://" + address();
    }

    public RedisCli cli() {
        return new RedisCli(url());
    }

    public void freeze() {
        Signals.send("STOP", requireNonNull(process));
    }

    public void thaw() {
        Signals.send("CONT", requireNonNull(process));
    }

    public void kill() {
        if (process != null) {
            process.destroyForcibly().onExit().join();
            RUNNING.remove(process);
        }
    }

    @Override
    public void close() {
        kill();
        FileSystemUtils.deleteRecursively(directory.toFile());
    }
}
