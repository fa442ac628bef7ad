package dev.ratelimit.bench;

import java.io.EOFException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Queue;
import java.util.Random;
import java.util.function.DoubleConsumer;

/**
 * Sends requests at random times whatever the answers are, from one thread. A client hangs up when its patience ends, and a
 * request's latency counts from when it was due.
 */
final class OpenLoad {
    private static final int READY_CONNECTIONS = 1000;

    /** Requests of one kind. Those that come several {@code together} come at even times, as the loads of a page. */
    record Traffic(
            String path, String customer, double perSecond, double fromSeconds, double untilSeconds, int together) {
        Traffic(String path, String customer, double perSecond) {
            this(path, customer, perSecond, 0, 3600, 1);
        }

        Traffic between(double from, double until) {
            return new Traffic(path, customer, perSecond, from, until, together);
        }
    }

    /** Its status is zero if no answer came in time. */
    record Answer(int traffic, double atSeconds, double millis, int status) {
        boolean isGood() {
            return status == 200;
        }
    }

    private static final class Call {
        private final int traffic;
        private final long dueNanos;
        private final SelectionKey key;
        private boolean over;

        Call(int traffic, long dueNanos, SelectionKey key) {
            this.traffic = traffic;
            this.dueNanos = dueNanos;
            this.key = key;
        }
    }

    private final InetSocketAddress server;
    private final List<Traffic> traffic;
    private final long patienceNanos;
    private final Selector selector = Selector.open();
    private final Deque<SelectionKey> idle = new ArrayDeque<>();
    private final Queue<Call> pending = new ArrayDeque<>();
    private final List<Answer> answers = new ArrayList<>();
    private final ByteBuffer reply = ByteBuffer.allocate(4096);
    private long startNanos;

    private OpenLoad(int port, double patienceSeconds, List<Traffic> traffic) throws IOException {
        this.patienceNanos = (long) (patienceSeconds * 1e9);
        this.server = new InetSocketAddress(InetAddress.getLoopbackAddress(), port);
        this.traffic = traffic;
    }

    /** {@code everyTenth} is told the time in seconds, ten times a second. */
    static List<Answer> run(
            int port, double seconds, double patienceSeconds, List<Traffic> traffic, DoubleConsumer everyTenth)
            throws IOException {
        OpenLoad load = new OpenLoad(port, patienceSeconds, traffic);
        try (Selector selector = load.selector) {
            load.connect();
            load.send((long) (seconds * 1e9), everyTenth);
            for (SelectionKey key : selector.keys()) {
                key.channel().close();
            }
        }
        return load.answers;
    }

    /** As a load balancer does, it has connections ready. */
    private void connect() throws IOException {
        while (idle.size() < READY_CONNECTIONS) {
            SocketChannel channel = SocketChannel.open(server);
            channel.setOption(StandardSocketOptions.SO_LINGER, 0);
            idle.add(channel.configureBlocking(false).register(selector, 0));
        }
        startNanos = System.nanoTime();
    }

    private void send(long lengthNanos, DoubleConsumer everyTenth) throws IOException {
        Random random = new Random(1);
        long[] dueNanos = traffic.stream()
                .mapToLong(kind -> (long) (kind.fromSeconds() * 1e9))
                .toArray();
        long tenths = 0;
        for (long now = 0; now < lengthNanos || !pending.isEmpty(); now = System.nanoTime() - startNanos) {
            for (int kind = 0; kind < dueNanos.length; kind++) {
                Traffic each = traffic.get(kind);
                while (dueNanos[kind] <= Math.min(Math.min(now, lengthNanos), (long) (each.untilSeconds() * 1e9))) {
                    for (int i = 0; i < each.together(); i++) {
                        begin(kind, dueNanos[kind]);
                    }
                    dueNanos[kind] += (long) ((each.together() > 1 ? each.together() : random.nextExponential())
                            * 1e9
                            / each.perSecond());
                }
            }
            while (!pending.isEmpty() && (pending.element().over || now - pending.element().dueNanos > patienceNanos)) {
                end(pending.remove(), 0, false);
            }
            for (; tenths <= now / 100_000_000; tenths++) {
                everyTenth.accept((double) tenths / 10);
            }
            selector.select(this::ready, 1);
        }
    }

    private void begin(int kind, long dueNanos) throws IOException {
        SelectionKey key = idle.pollLast();
        if (key == null) {
            SocketChannel channel = SocketChannel.open();
            channel.configureBlocking(false);
            // No lingering, or a flood would use up the ports.
            channel.setOption(StandardSocketOptions.SO_LINGER, 0);
            channel.connect(server);
            key = channel.register(selector, SelectionKey.OP_CONNECT);
        }
        Call call = new Call(kind, dueNanos, key);
        key.attach(call);
        pending.add(call);
        ready(key, true);
    }

    private void ready(SelectionKey key) {
        ready(key, key.isConnectable());
    }

    private void ready(SelectionKey key, boolean toWrite) {
        SocketChannel channel = (SocketChannel) key.channel();
        Call call = (Call) key.attachment();
        try {
            if (toWrite) {
                if (channel.finishConnect()) {
                    Traffic kind = traffic.get(call.traffic);
                    channel.write(StandardCharsets.US_ASCII.encode("GET " + kind.path()
                            + " HTTP/1.1\r\nHost: localhost\r\nCustomer: " + kind.customer() + "\r\n\r\n"));
                    key.interestOps(SelectionKey.OP_READ);
                }
                return;
            }
            // Every answer here is small, and comes in one piece.
            channel.read(reply.clear());
            String text = StandardCharsets.US_ASCII.decode(reply.flip()).toString();
            if (call.over || !text.startsWith("HTTP/1.1 ")) {
                throw new EOFException();
            }
            end(call, Integer.parseInt(text.substring(9, 12)), !text.contains("Connection: close"));
        } catch (IOException closed) {
            idle.remove(key);
            end(call, 0, false);
            close(key);
        }
    }

    private void end(Call call, int status, boolean reusable) {
        if (!call.over) {
            call.over = true;
            answers.add(new Answer(
                    call.traffic,
                    (double) call.dueNanos / 1e9,
                    (double) (System.nanoTime() - startNanos - call.dueNanos) / 1e6,
                    status));
            if (reusable) {
                idle.add(call.key);
            } else {
                close(call.key);
            }
        }
    }

    private static void close(SelectionKey key) {
        try {
            key.channel().close();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
