package dev.ratelimit.bench;

import static dev.ratelimit.bench.Contender.API_KEYS;

import dev.ratelimit.RateLimited;
import dev.ratelimit.bench.Entrances.Case;
import dev.ratelimit.internal.queue.WaitInPlace;
import dev.ratelimit.testing.Node;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.IntConsumer;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Each kind of annotated method, for {@link Entrances}. What the limiter adds includes Spring's proxy. */
final class MethodCalls {
    /** A parameter whose property is the key. */
    public record Order(String customer) {}

    static class Service {
        @RateLimited(value = "r", key = "#key")
        public String value(String key) {
            return key;
        }

        @RateLimited(value = "r", key = "#order.customer")
        public String property(Order order) {
            return order.customer();
        }

        @RateLimited(value = "r", key = "#key", cost = "2", settle = "#result.length()")
        public String settled(String key) {
            return key;
        }

        @RateLimited(value = "r", key = "#key")
        public CompletableFuture<String> future(String key) {
            return CompletableFuture.completedFuture(key);
        }

        @RateLimited(value = "r", key = "#key")
        public Mono<String> mono(String key) {
            return Mono.just(key);
        }

        @RateLimited(value = "r", key = "#key")
        public Flux<String> flux(String key) {
            return Flux.just(key, key);
        }
    }

    private MethodCalls() {}

    static List<Case> of(Node node) {
        Service limited = node.bean(Service.class);
        Case value = of("@RateLimited, with a parameter as the key", limited, Service::value);
        // The advice that paces the listeners of JMS and RabbitMQ.
        IntConsumer listener =
                new WaitInPlace(() -> true, refusal -> refusal).around(IntConsumer.class, value.limited());
        return List.of(
                value,
                of(
                        "@RateLimited, with a property as the key",
                        limited,
                        (service, key) -> service.property(new Order(key))),
                of("@RateLimited, with settle", limited, Service::settled),
                of(
                        "@RateLimited, a future",
                        limited,
                        (service, key) -> service.future(key).join()),
                of(
                        "@RateLimited, a Mono",
                        limited,
                        (service, key) -> service.mono(key).block()),
                of(
                        "@RateLimited, a Flux",
                        limited,
                        (service, key) -> service.flux(key).blockLast()),
                new Case("A paced listener", value.bare(), listener));
    }

    private static Case of(String title, Service limited, BiConsumer<Service, String> call) {
        Service bare = new Service();
        return new Case(
                title, key -> call.accept(bare, API_KEYS.get(key)), key -> call.accept(limited, API_KEYS.get(key)));
    }
}
