package dev.ratelimit.testing;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicInteger;

/** Finds loopback ports for the servers that tests start. */
public final class Ports {
    // Below the ports that the system hands out, so that a stopped server finds its port free again. A cluster
    // member also takes the port 10,000 higher. The two JVMs of a test run keep to separate ranges.
    private static final AtomicInteger NEXT_PORT = new AtomicInteger(11_000
            + Integer.getInteger("fork", 0) % 2 * 4_500
            + ThreadLocalRandom.current().nextInt(3_000));

    private Ports() {}

    public static int free() {
        while (true) {
            int port = NEXT_PORT.getAndIncrement();
            if (isFree(port) && isFree(port + 10_000)) {
                return port;
            }
        }
    }

    public static boolean isFree(int port) {
        try (ServerSocket socket = new ServerSocket(port, 1, InetAddress.getLoopbackAddress())) {
            return socket.isBound();
        } catch (IOException e) {
            return false;
        }
    }
}
