package dev.ratelimit.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.springframework.util.Assert;

/** Stops and continues a process that a test has started. */
final class Signals {
    private Signals() {}

    static void send(String name, Process process) {
        try {
            Process kill = new ProcessBuilder("sh", "-c", "kill -" + name + " " + process.pid()).start();
            Assert.state(kill.onExit().join().exitValue() == 0, "The signal was not sent");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
