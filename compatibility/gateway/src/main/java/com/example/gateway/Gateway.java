package com.example.gateway;

import com.sun.net.httpserver.HttpServer;
import dev.ratelimit.Attempt;
import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.cloud.context.environment.EnvironmentChangeEvent;
import org.springframework.cloud.context.scope.refresh.RefreshScope;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.MapPropertySource;
import org.springframework.util.Assert;
import org.springframework.util.ClassUtils;

/** A gateway of either flavour, in front of a back end that counts. It checks itself, and ends. */
@SpringBootApplication
public class Gateway {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final AtomicInteger RECEIVED = new AtomicInteger();

    public static void main(String[] arguments) throws IOException {
        HttpServer backend = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        backend.createContext("/", exchange -> {
            RECEIVED.incrementAndGet();
            if (exchange.getRequestURI().getPath().endsWith("/limited")) {
                exchange.getResponseHeaders().add("X-RateLimit-Remaining", "777");
            }
            exchange.sendResponseHeaders(200, 1);
            exchange.getResponseBody().write('k');
            exchange.close();
        });
        backend.start();
        System.setProperty("backend", "http://127.0.0.1:" + backend.getAddress().getPort());
        try {
            limitsAndRefreshes(arguments);
            refusesAnUnknownRule();
            if (ClassUtils.isPresent("org.springframework.web.reactive.DispatcherHandler", null)) {
                Retries.check(arguments);
                Caching.check(arguments, RECEIVED::get);
            }
            try (ConfigurableApplicationContext off =
                    SpringApplication.run(Gateway.class, "--ratelimit.enabled=false")) {
                expect("200  200  200 ", answers(off, 3, "/search/a", "a"));
            }
        } finally {
            backend.stop(0);
        }
    }

    private static void limitsAndRefreshes(String[] arguments) {
        try (ConfigurableApplicationContext context = SpringApplication.run(Gateway.class, arguments)) {
            expect("200 1 200 0 429 0", answers(context, 3, "/orders/1", "a"));
            expect("200 1", answers(context, 1, "/orders/1", "b"));
            expect("200 0 429 0", answers(context, 2, "/search/x", "a"));
            expect(4, RECEIVED.get());
            RateLimiter limiter = context.getBean(RateLimiter.class);
            expect(97L, left(limiter.attempt("all").caller("route", "orders")));
            expect(1L, left(limiter.attempt("api").caller("route", "search").caller("header:X-API-Key", "a")));

            expect("200 1", answers(context, 1, "/orders/limited", "d"));
            refresh(context, Map.of("orders-rule", "typo"));
            expect("200 1 200 0 429 0", answers(context, 3, "/orders/1", "c"));
            refresh(context, Map.of("orders-rule", "added", "ratelimit.rules.added.limit", "7/day"));
            expect("200 6", answers(context, 1, "/orders/1", "c"));
            refresh(context, Map.of("orders-rule", "added"));
            expect("200 5", answers(context, 1, "/orders/1", "c"));
        }
    }

    private static void refusesAnUnknownRule() {
        try (ConfigurableApplicationContext context = SpringApplication.run(Gateway.class, "--orders-rule=typo")) {
            throw new AssertionError(context + " started with an unknown rule");
        } catch (RuntimeException e) {
            String message = NestedExceptionUtils.getMostSpecificCause(e).getMessage();
            Assert.state(message.contains("route 'orders'") && message.contains("no rule named 'typo'"), message);
        }
    }

    static long left(Attempt attempt) {
        return attempt.peek().getQuotas().get(0).getRemaining();
    }

    private static void refresh(ConfigurableApplicationContext context, Map<String, Object> properties) {
        context.getEnvironment().getPropertySources().addFirst(new MapPropertySource("changed", properties));
        context.publishEvent(new EnvironmentChangeEvent(context, properties.keySet()));
        context.getBean(RefreshScope.class).refreshAll();
    }

    /** The status and the remaining quota of each. */
    private static String answers(ConfigurableApplicationContext context, int times, String path, String key) {
        return Stream.generate(() -> send(context, path, key).join())
                .limit(times)
                .map(response -> response.statusCode() + " "
                        + String.join("|", response.headers().allValues("X-RateLimit-Remaining")))
                .collect(Collectors.joining(" "));
    }

    static CompletableFuture<HttpResponse<String>> send(
            ConfigurableApplicationContext context, String path, String key) {
        HttpRequest request = HttpRequest.newBuilder(URI.create(
                        "http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port") + path))
                .header("X-API-Key", key)
                .build();
        return CLIENT.sendAsync(request, HttpResponse.BodyHandlers.ofString()).orTimeout(60, TimeUnit.SECONDS);
    }

    static void expect(Object expected, Object actual) {
        Assert.state(expected.equals(actual), "Expected " + expected + ", but got " + actual);
    }
}
