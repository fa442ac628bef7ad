package dev.ratelimit.testing;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.springframework.util.Assert;
import org.springframework.util.FileSystemUtils;

/** A server that refuses to run as root, in a directory of its own. Under root it runs as nobody. */
public final class Unprivileged implements AutoCloseable {
    private static final boolean IS_ROOT = System.getProperty("user.name").equals("root");
    // Debian keeps these programs off the path.
    private static final String WITH_PATH =
            "for d in /usr/lib/postgresql/*/bin /usr/sbin; do PATH=$PATH:$d; done; exec \"$@\"";

    private final Path directory;
    private final Thread atExit = new Thread(this::stop);
    private @Nullable Process process;

    public Unprivileged() {
        try {
            directory = owned(Files.createTempDirectory("ratelimit-postgres"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        Runtime.getRuntime().addShutdownHook(atExit);
    }

    private static Path owned(Path path) throws IOException {
        return IS_ROOT
                ? Files.setOwner(
                        path,
                        path.getFileSystem().getUserPrincipalLookupService().lookupPrincipalByName("nobody"))
                : path;
    }

    public Path directory() {
        return directory;
    }

    public void write(Path file, String text) {
        try {
            Files.setPosixFilePermissions(
                    owned(Files.writeString(file, text)), PosixFilePermissions.fromString("rw-------"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public String log() {
        try {
            return Files.readString(directory.resolve("log"));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private Process launch(String... command) {
        List<String> whole = new ArrayList<>(
                IS_ROOT ? List.of("setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups") : List.of());
        whole.addAll(List.of("sh", "-c", WITH_PATH, "sh"));
        whole.addAll(List.of(command));
        try {
            return new ProcessBuilder(whole)
                    .directory(directory.toFile())
                    .redirectErrorStream(true)
                    .redirectOutput(directory.resolve("log").toFile())
                    .start();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    void run(String... command) {
        Assert.state(launch(command).onExit().join().exitValue() == 0, this::log);
    }

    /** Returns once its log has the text. */
    public void start(String readyText, String... command) {
        Process started = launch(command);
        process = started;
        Waits.until(command[0] + " is ready", () -> {
            Assert.state(started.isAlive(), this::log);
            return log().contains(readyText);
        });
    }

    /** The parent first, so that it starts no more children. One of those may have ended meanwhile. */
    void signalAll(String name) {
        Signals.send(name, requireNonNull(process));
        Signals.sendToAny(name, process.descendants().toList());
    }

    void kill() {
        signalAll("STOP");
        Signals.sendToAny("KILL", requireNonNull(process).descendants().toList());
        process.destroyForcibly().onExit().join();
    }

    private void stop() {
        if (process != null && process.isAlive()) {
            signalAll("CONT");
            // So that it frees its shared memory.
            Signals.send("INT", process);
            process.onExit().completeOnTimeout(process, 5, TimeUnit.SECONDS).join();
            process.destroyForcibly();
        }
        FileSystemUtils.deleteRecursively(directory.toFile());
    }

    @Override
    public void close() {
        Runtime.getRuntime().removeShutdownHook(atExit);
        stop();
    }
}
