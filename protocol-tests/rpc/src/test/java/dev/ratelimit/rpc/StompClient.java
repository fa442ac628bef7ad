package dev.ratelimit.rpc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;

/** Speaks STOMP frame by frame, so that it can send what a library's client would not. */
final class StompClient implements WebSocket.Listener, AutoCloseable {
    static final String REFUSED = "refused";
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    private final BlockingQueue<String> frames = new LinkedBlockingQueue<>();
    private final StringBuilder partial = new StringBuilder();
    private final WebSocket socket;

    /** {@code headers} are the handshake's names and values in turn. */
    StompClient(Node node, String endpoint, String... headers) {
        WebSocket.Builder handshake = HTTP.newWebSocketBuilder();
        for (int i = 0; i < headers.length; i += 2) {
            handshake.header(headers[i], headers[i + 1]);
        }
        socket = handshake
                .buildAsync(URI.create("ws://127.0.0.1:" + node.port() + endpoint), this)
                .join();
    }

    @Override
    public CompletionStage<?> onText(WebSocket from, CharSequence text, boolean isLast) {
        partial.append(text);
        if (isLast) {
            frames.add(partial.toString());
            partial.setLength(0);
        }
        return WebSocket.Listener.super.onText(from, text, isLast);
    }

    StompClient connect(String... headers) {
        send("CONNECT\naccept-version:1.2", "", headers);
        assertThat(next()).startsWith("CONNECTED");
        send("SUBSCRIBE", "", "id:1", "destination:/user/queue/answers");
        return this;
    }

    void send(String command, String body, String... headers) {
        String head = String.join(
                "\n", Stream.concat(Stream.of(command), Stream.of(headers)).toList());
        socket.sendText(head + "\n\n" + body + "\0", true).join();
    }

    String next() {
        Waits.until("a frame has come", () -> !frames.isEmpty());
        return frames.remove();
    }

    /** The next message's body, or {@link #REFUSED}. */
    String answer() {
        String frame = next();
        return frame.contains("refused-destination:")
                ? REFUSED
                : frame.substring(frame.indexOf("\n\n") + 2, frame.length() - 1);
    }

    String ask(String destination, String text) {
        send("SEND", text, "destination:" + destination);
        return answer();
    }

    @Override
    public void close() {
        socket.abort();
    }
}
