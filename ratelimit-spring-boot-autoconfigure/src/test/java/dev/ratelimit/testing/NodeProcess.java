package dev.ratelimit.testing;

import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A web node in a JVM of its own, which can be paused, or run another release of the starter. */
public final class NodeProcess extends Http implements AutoCloseable {
    private final Process process;

    private NodeProcess(Process process, int port) {
        super(port);
        this.process = process;
    }

    /** Each property is NAME=VALUE. */
    public static NodeProcess start(String classpath, String rules, String... properties) throws IOException {
        List<String> command =
                new ArrayList<>(List.of(Jvm.java(), "-cp", classpath, NodeProcess.class.getName(), rules));
        command.addAll(List.of(properties));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
        int port = Integer.parseInt(Jvm.answer(process));
        Thread echo = new Thread(() -> process.inputReader().lines().forEach(System.out::println));
        echo.setDaemon(true);
        echo.start();
        return new NodeProcess(process, port);
    }

    /** Serves until its parent closes the pipe, or dies. */
    public static void main(String[] arguments) throws IOException {
        try (Node node = Node.withRules(arguments[0])
                .set(Arrays.copyOfRange(arguments, 1, arguments.length))
                .web()) {
            Jvm.tell(node.port());
            System.in.transferTo(OutputStream.nullOutputStream());
        }
        System.exit(0);
    }

    /** As a long garbage collection would. */
    public void pause(Duration length) {
        Signals.send("STOP", process);
        try {
            Waits.sleep(length);
        } finally {
            Signals.send("CONT", process);
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
