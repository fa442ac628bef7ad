package com.example.gateway;

import static com.example.gateway.Gateway.expect;

import java.net.http.HttpResponse;
import java.util.List;
import java.util.function.IntSupplier;
import java.util.stream.Stream;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** Checks that a route's rule counts the answers of the WebFlux gateway's response cache. */
final class Caching {
    private Caching() {}

    static void check(String[] arguments, IntSupplier receivedByBackend) {
        try (ConfigurableApplicationContext context = new SpringApplicationBuilder(Gateway.class)
                .properties("spring.cloud.gateway.server.webflux.filter.local-response-cache.enabled=true")
                .run(arguments)) {
            int before = receivedByBackend.getAsInt();
            List<HttpResponse<String>> answers = Stream.of("a", "a", "a", "b")
                    .map(key -> Gateway.send(context, "/orders/cached", key).join())
                    .toList();

            expect(
                    List.of(200, 200, 429, 200),
                    answers.stream().map(HttpResponse::statusCode).toList());
            expect(1, receivedByBackend.getAsInt() - before);
            expect("k", answers.get(1).body());
            expect(List.of("0"), answers.get(1).headers().allValues("X-RateLimit-Remaining"));
            expect(List.of("no-store"), answers.get(2).headers().allValues("Cache-Control"));
            expect(true, answers.get(2).body().contains("\"status\":429"));
        }
    }
}
