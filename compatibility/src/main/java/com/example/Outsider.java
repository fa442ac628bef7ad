package com.example;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.UUID;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.Assert;

/** Starts with the store that its argument names, checks itself over HTTP, and ends. */
@SpringBootApplication
public class Outsider {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    public static void main(String[] arguments) throws IOException, InterruptedException {
        if (arguments.length == 0 || !arguments[0].equals("redis")) {
            check("memory");
            return;
        }
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        Process redis =
                new ProcessBuilder("redis-server", "--bind", "127.0.0.1", "--port", "" + port, "--save", "").start();
        try {
            Assert.state(
                    redis.inputReader().lines().anyMatch(line -> line.contains("Ready to accept")),
                    "Redis did not start");
            check("redis", "--spring.data.redis.url=redis://127.0.0.1:" + port);
        } finally {
            redis.destroy();
        }
    }

    private static void check(String store, String... properties) throws IOException, InterruptedException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Outsider.class, properties)) {
            String base = "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port");
            expect("GET", base + "/api", 200, "ok");
            expect("GET", base + "/api", 200, "ok");
            expect("GET", base + "/api", 429, "\"violated-policies\":[\"api\"]");
            expect("GET", base + "/annotated?name=a", 200, "ok");
            expect("GET", base + "/annotated?name=b", 200, "ok");
            expect("GET", base + "/annotated?name=a", 429, "Greetings.annotated");
            expect("GET", base + "/actuator/health", 200, "\"store\":\"" + store + "\",\"degraded\":false");
            expect("GET", base + "/actuator/ratelimit/api", 200, "2/1d");
            expect("DELETE", base + "/actuator/ratelimit/api/usage?caller=ip=127.0.0.1", 200, "\"remaining\":2");
            expect("GET", base + "/api", 200, "ok");
        }
    }

    private static void expect(String method, String url, int status, String text)
            throws IOException, InterruptedException {
        HttpResponse<String> response = CLIENT.send(
                HttpRequest.newBuilder(URI.create(url))
                        .method(method, HttpRequest.BodyPublishers.noBody())
                        .header(
                                "X-Forwarded-For",
                                "192.0.2." + (UUID.randomUUID().hashCode() & 255))
                        .build(),
                HttpResponse.BodyHandlers.ofString());
        Assert.state(
                response.statusCode() == status && response.body().contains(text),
                url + " gave " + response.statusCode() + " " + response.body());
    }
}
