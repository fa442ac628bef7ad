package dev.ratelimit.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.stream.Collectors;
import org.springframework.util.Assert;

/** Stops and continues a process that a test has started. */
final class Signals {
    private Signals() {}

    static void send(String name, Process process) {
        Assert.state(sendToAny(name, List.of(process.toHandle())), "The signal was not sent");
    }

    /** Returns whether all of them were still there. */
    static boolean sendToAny(String name, List<ProcessHandle> processes) {
        String ids = processes.stream().map(process -> " " + process.pid()).collect(Collectors.joining());
        try {
            return new ProcessBuilder("sh", "-c", "kill -" + name + ids)
                            .start()
                            .onExit()
                            .join()
                            .exitValue()
                    == 0;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
