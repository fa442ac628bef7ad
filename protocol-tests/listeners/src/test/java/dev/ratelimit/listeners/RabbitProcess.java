package dev.ratelimit.listeners;

import static org.awaitility.Awaitility.await;

import dev.ratelimit.testing.Ports;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** A RabbitMQ server on loopback, with ports, data and an Erlang port mapper of its own. */
final class RabbitProcess implements AutoCloseable {
    // Debian's command on the path switches to the system's user and data.
    private static final Path DEBIAN = Path.of("/usr/lib/rabbitmq/bin/rabbitmq-server");

    final int port = Ports.free();
    private final List<Process> processes = new CopyOnWriteArrayList<>();

    RabbitProcess(Path folder) throws IOException {
        Runtime.getRuntime().addShutdownHook(new Thread(this::close));
        int mapperPort = Ports.free();
        Map<String, String> variables = Map.ofEntries(
                Map.entry("HOME", folder.toString()),
                Map.entry("ERL_EPMD_ADDRESS", "127.0.0.1"),
                Map.entry("ERL_EPMD_PORT", String.valueOf(mapperPort)),
                Map.entry("RABBITMQ_NODENAME", "test@localhost"),
                Map.entry("RABBITMQ_NODE_IP_ADDRESS", "127.0.0.1"),
                Map.entry("RABBITMQ_NODE_PORT", String.valueOf(port)),
                Map.entry("RABBITMQ_DIST_PORT", String.valueOf(Ports.free())),
                Map.entry("RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}"),
                Map.entry("RABBITMQ_CONF_ENV_FILE", folder.resolve("none").toString()),
                Map.entry("RABBITMQ_CONFIG_FILE", folder.resolve("rabbitmq").toString()),
                Map.entry(
                        "RABBITMQ_ENABLED_PLUGINS_FILE",
                        folder.resolve("plugins").toString()),
                Map.entry("RABBITMQ_MNESIA_BASE", folder.resolve("data").toString()),
                Map.entry("RABBITMQ_LOG_BASE", folder.toString()));
        // Erlang would otherwise start a port mapper that stays behind.
        start("epmd", mapperPort, variables, folder);
        start(Files.exists(DEBIAN) ? DEBIAN.toString() : "rabbitmq-server", port, variables, folder);
    }

    private void start(String program, int listensOn, Map<String, String> variables, Path folder) throws IOException {
        ProcessBuilder builder = new ProcessBuilder(program)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(folder.resolve(listensOn + ".log").toFile());
        builder.environment().putAll(variables);
        Process process = builder.start();
        processes.add(0, process);
        // Erlang starts slowly on a busy machine.
        await(program + " listens").atMost(Duration.ofMinutes(4)).until(() -> {
            if (!process.isAlive()) {
                throw new IllegalStateException(Files.readString(folder.resolve(listensOn + ".log")));
            }
            try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), listensOn)) {
                return socket.isConnected();
            } catch (IOException notYet) {
                return false;
            }
        });
    }

    @Override
    public void close() {
        for (Process process : processes) {
            Stream.concat(process.descendants(), Stream.of(process.toHandle()))
                    .toList()
                    .forEach(ProcessHandle::destroyForcibly);
            process.onExit().join();
        }
    }
}
