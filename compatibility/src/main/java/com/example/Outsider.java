package com.example;

import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.UUID;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.util.Assert;

/** Starts with the store that its arguments name, or switched off, checks itself over HTTP, and ends. */
@SpringBootApplication
public class Outsider {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    public static void main(String[] arguments) throws IOException, InterruptedException {
        try (ConfigurableApplicationContext context = SpringApplication.run(Outsider.class, arguments)) {
            String base = "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port");
            String store = context.getEnvironment().getProperty("ratelimit.store");
            Mail mail = context.getBean(Mail.class);
            RateLimiter limiter = context.getBean(RateLimiter.class);
            String seen = List.of(
                            mail.send(new Mail.Letter("a")),
                            mail.send(new Mail.Letter("a")),
                            limiter.tryAcquire("leased", "a", 1000).getReason())
                    .toString();
            Assert.state(seen.equals(store == null ? "[sent, sent, ALLOWED]" : "[sent, postponed, NEVER_FITS]"), seen);
            if (store == null) {
                for (int i = 0; i < 3; i++) {
                    expect("GET", base + "/api", 200, "ok");
                }
                return;
            }
            Assert.state(limiter.tryAcquire("billed", "a", 1).isAllowed(), "The billed rule refused");
            expect("GET", base + "/events", 200, "ok");
            expect("GET", base + "/task", 200, "ok");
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
