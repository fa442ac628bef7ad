package dev.ratelimit.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Base64;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** A client for one application on loopback. */
public class Http {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final int port;

    public Http(int port) {
        this.port = port;
    }

    public record Reply(int status, java.net.http.HttpHeaders headers, String body) {
        /** All the values, joined, so that a doubled header shows. */
        public String header(String name) {
            return String.join("|", headers.allValues(name));
        }

        public String remaining() {
            return header("X-RateLimit-Remaining");
        }
    }

    public int port() {
        return port;
    }

    public String url(String path) {
        return "http://127.0.0.1:" + port + path;
    }

    /** Headers are given as name, value, name, value. */
    public Reply get(String path, String... headers) {
        return send("GET", path, "", headers);
    }

    public Reply send(String method, String path, String body, String... headers) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url(path)))
                .timeout(Duration.ofSeconds(60))
                .method(
                        method,
                        body.isEmpty()
                                ? HttpRequest.BodyPublishers.noBody()
                                : HttpRequest.BodyPublishers.ofString(body));
        try {
            HttpResponse<String> response = CLIENT.send(
                    (headers.length == 0 ? request : request.headers(headers)).build(),
                    HttpResponse.BodyHandlers.ofString());
            return new Reply(response.statusCode(), response.headers(), response.body());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    /** Sends the request line as it is, which a client would tidy or refuse. Gives the whole response. */
    public String raw(String requestLine, String... headerLines) {
        try (Socket client = new Socket(InetAddress.getLoopbackAddress(), port)) {
            client.setSoTimeout(60_000);
            String head = Stream.concat(
                            Stream.of(requestLine + " HTTP/1.1", "Host: localhost", "Connection: close"),
                            Stream.of(headerLines))
                    .collect(Collectors.joining("\r\n", "", "\r\n\r\n"));
            client.getOutputStream().write(head.getBytes(StandardCharsets.ISO_8859_1));
            return new String(client.getInputStream().readAllBytes(), StandardCharsets.ISO_8859_1);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Begins a GET, and leaves it to the test to read the answer or to hang up. */
    public Socket open(String path, String headerLine) throws IOException {
        Socket client = new Socket(InetAddress.getLoopbackAddress(), port);
        client.setSoTimeout(60_000);
        client.getOutputStream()
                .write(("GET " + path + " HTTP/1.1\r\nHost: localhost\r\n" + headerLine + "\r\n\r\n")
                        .getBytes(StandardCharsets.ISO_8859_1));
        return client;
    }

    /** Waits for the status of a request that {@link #open} began. Zero if the connection ends without one. */
    public static int statusOn(Socket client) {
        try {
            String start = new String(client.getInputStream().readNBytes(12), StandardCharsets.ISO_8859_1);
            return start.length() < 12 ? 0 : Integer.parseInt(start.substring(9));
        } catch (SocketException reset) {
            return 0;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Resets the connection, so that the server's next write fails. */
    public static void hangUp(Socket client) {
        try (client) {
            client.setSoLinger(true, 0);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public int rawStatus(String requestLine, String... headerLines) {
        return Integer.parseInt(raw(requestLine, headerLines).substring(9, 12));
    }

    public List<Integer> statuses(int times, String path, String... headers) {
        return IntStream.range(0, times)
                .mapToObj(i -> get(path, headers).status())
                .toList();
    }

    public static String basic(String user, String password) {
        return "Basic " + Base64.getEncoder().encodeToString((user + ":" + password).getBytes(StandardCharsets.UTF_8));
    }
}
