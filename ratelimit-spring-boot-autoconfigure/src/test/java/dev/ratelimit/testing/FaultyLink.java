package dev.ratelimit.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.ConnectException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** A TCP relay that can delay or lose replies, and lead new connections to another server. */
public final class FaultyLink implements AutoCloseable {
    private final ServerSocket listener;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final Set<Socket> sockets = ConcurrentHashMap.newKeySet();
    private volatile int targetPort;
    private volatile Duration replyDelay = Duration.ZERO;
    private volatile boolean dropsReplies;

    public FaultyLink(int targetPort) {
        this.targetPort = targetPort;
        try {
            this.listener = new ServerSocket(0, 50, InetAddress.getLoopbackAddress());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        threads.submit(this::accept);
    }

    public String url() {
        return "redis://127.0.0.1:" + listener.getLocalPort();
    }

    public void leadTo(int port) {
        targetPort = port;
    }

    public void delayReplies(Duration delay) {
        replyDelay = delay;
    }

    public void dropReplies(boolean drop) {
        dropsReplies = drop;
    }

    /** Closes every connection. New ones are accepted. */
    public void cut() {
        for (Socket socket : sockets) {
            try (socket) {
                sockets.remove(socket);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    public int port() {
        return listener.getLocalPort();
    }

    private boolean accept() throws IOException {
        while (true) {
            Socket client = listener.accept();
            Socket server;
            try {
                server = new Socket(InetAddress.getLoopbackAddress(), targetPort);
            } catch (ConnectException down) {
                client.close();
                continue;
            }
            for (Socket socket : List.of(client, server)) {
                socket.setTcpNoDelay(true);
                sockets.add(socket);
            }
            threads.submit(() -> {
                try (client;
                        server) {
                    return client.getInputStream().transferTo(server.getOutputStream());
                }
            });
            threads.submit(() -> relayReplies(server, client));
        }
    }

    /** Each piece is delayed from its own arrival, as on a long wire. */
    private boolean relayReplies(Socket server, Socket client) throws IOException {
        ScheduledExecutorService wire = Executors.newSingleThreadScheduledExecutor();
        try (client;
                server) {
            // TCP never skips bytes, so a connection that has lost one reply gets no later one.
            boolean deaf = false;
            byte[] buffer = new byte[65_536];
            for (int length; (length = server.getInputStream().read(buffer)) > 0; ) {
                byte[] piece = Arrays.copyOf(buffer, length);
                deaf |= dropsReplies;
                if (!deaf) {
                    wire.schedule(
                            () -> {
                                client.getOutputStream().write(piece);
                                return true;
                            },
                            replyDelay.toNanos(),
                            TimeUnit.NANOSECONDS);
                }
            }
            return true;
        } finally {
            wire.shutdownNow();
        }
    }

    @Override
    public void close() throws IOException {
        listener.close();
        cut();
        threads.shutdownNow();
    }
}
