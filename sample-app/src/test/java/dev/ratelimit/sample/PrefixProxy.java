package dev.ratelimit.sample;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.testing.Http;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.stream.Stream;

/** Serves an application under a path that the application knows nothing of. */
final class PrefixProxy implements AutoCloseable {
    private static final String PREFIX = "/internal/shop";

    private final HttpServer server;

    PrefixProxy(Http application) throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext(PREFIX, exchange -> forward(exchange, application));
        server.start();
    }

    String url(String path) {
        return "http://127.0.0.1:" + server.getAddress().getPort() + PREFIX + path;
    }

    private static void forward(HttpExchange exchange, Http application) throws IOException {
        try (exchange) {
            Http.Reply reply = application.send(
                    exchange.getRequestMethod(),
                    exchange.getRequestURI().toString().substring(PREFIX.length()),
                    new String(exchange.getRequestBody().readAllBytes(), StandardCharsets.UTF_8),
                    Stream.of("Accept", "Authorization", "Content-Type", "Cookie", "X-CSRF-TOKEN")
                            .filter(exchange.getRequestHeaders()::containsKey)
                            .flatMap(name ->
                                    Stream.of(name, exchange.getRequestHeaders().getFirst(name)))
                            .toArray(String[]::new));
            Stream.of("Content-Type", "Set-Cookie")
                    .forEach(name -> reply.headers()
                            .allValues(name)
                            .forEach(value -> exchange.getResponseHeaders().add(name, value)));
            exchange.sendResponseHeaders(reply.status(), 0);
            exchange.getResponseBody().write(reply.body().getBytes(StandardCharsets.UTF_8));
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
