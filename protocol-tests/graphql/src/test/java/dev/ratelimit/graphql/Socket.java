package dev.ratelimit.graphql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.WebSocket;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ConcurrentLinkedQueue;

/** A client of {@code graphql-transport-ws} that logs in after its handshake. */
final class Socket implements AutoCloseable {
    private static final HttpClient CLIENT = HttpClient.newHttpClient();

    private final Queue<String> received = new ConcurrentLinkedQueue<>();
    private final WebSocket connection;
    private int operations;

    Socket(Node node, String user, String... headers) {
        WebSocket.Builder builder = CLIENT.newWebSocketBuilder().subprotocols("graphql-transport-ws");
        for (int i = 0; i < headers.length; i += 2) {
            builder.header(headers[i], headers[i + 1]);
        }
        connection = builder.buildAsync(URI.create("ws://127.0.0.1:" + node.port() + "/socket"), new Reader())
                .join();
        send("{\"type\":\"connection_init\",\"payload\":{\"user\":\"" + user + "\"}}");
        assertThat(take("connection_ack")).isNotEmpty();
    }

    static String bodyOf(String query) {
        return "{\"query\":\"" + query.replace("\"", "\\\"") + "\"}";
    }

    /** Gives the operation's id. */
    String begin(String query) {
        String id = "operation-" + operations++ + ".";
        send("{\"id\":\"" + id + "\",\"type\":\"subscribe\",\"payload\":" + bodyOf(query) + "}");
        return id;
    }

    String ask(String query) {
        return take(begin(query));
    }

    void cancel(String id) {
        send("{\"id\":\"" + id + "\",\"type\":\"complete\"}");
    }

    /** The next message that has this text. */
    String take(String text) {
        Waits.until(text, () -> find(text).isPresent());
        String message = find(text).orElseThrow();
        received.remove(message);
        return message;
    }

    private Optional<String> find(String text) {
        return received.stream().filter(message -> message.contains(text)).findFirst();
    }

    private void send(String message) {
        connection.sendText(message, true).join();
    }

    @Override
    public void close() {
        connection.abort();
    }

    private final class Reader implements WebSocket.Listener {
        private final StringBuilder message = new StringBuilder();

        @Override
        public CompletionStage<?> onText(WebSocket socket, CharSequence part, boolean isLast) {
            message.append(part);
            if (isLast) {
                received.add(message.toString());
                message.setLength(0);
            }
            socket.request(1);
            return CompletableFuture.completedFuture(true);
        }
    }
}
