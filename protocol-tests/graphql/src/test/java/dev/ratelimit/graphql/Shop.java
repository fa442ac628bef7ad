package dev.ratelimit.graphql;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.graphql.data.method.annotation.Argument;
import org.springframework.graphql.data.method.annotation.MutationMapping;
import org.springframework.graphql.data.method.annotation.QueryMapping;
import org.springframework.graphql.data.method.annotation.SchemaMapping;
import org.springframework.graphql.data.method.annotation.SubscriptionMapping;
import org.springframework.stereotype.Controller;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.publisher.Sinks;

/** The fetchers of {@code schema.graphqls}. */
@Controller
class Shop {
    record Order(int id, String name) {}

    record Customer(@Nullable String name) {}

    record Edge(Order node) {}

    record Page(List<Edge> edges) {}

    private final Map<String, Sinks.Many<Order>> feeds = new ConcurrentHashMap<>();
    private final CompletableFuture<Boolean> slowWork = new CompletableFuture<>();
    private final RateLimiter limiter;

    Shop(RateLimiter limiter) {
        this.limiter = limiter;
    }

    Sinks.Many<Order> feed(String name) {
        return feeds.computeIfAbsent(name, key -> Sinks.many().multicast().directBestEffort());
    }

    CompletableFuture<Boolean> slowWork() {
        return slowWork;
    }

    @QueryMapping
    List<Order> orders(@Argument @Nullable Integer first) {
        return IntStream.range(0, first == null ? 3 : first)
                .mapToObj(id -> new Order(id, "order"))
                .toList();
    }

    @QueryMapping
    @Nullable
    Order order() {
        return null;
    }

    @QueryMapping
    Page page() {
        return new Page(orders(2).stream().map(Edge::new).toList());
    }

    @QueryMapping
    List<Object> named() {
        return List.of(new Order(1, "order"), new Customer(null));
    }

    @QueryMapping
    CompletableFuture<List<Order>> slow() {
        return slowWork.thenApply(done -> orders(4));
    }

    @QueryMapping
    CompletableFuture<Page> slowPage() {
        return slowWork.thenApply(done -> page());
    }

    @SchemaMapping
    List<Order> related(Order order) {
        return List.of();
    }

    @QueryMapping
    @RateLimited("reports")
    String report() {
        return "ready";
    }

    @QueryMapping
    @RateLimited("reports")
    Mono<String> forecast() {
        return Mono.just("ready");
    }

    @QueryMapping
    @RateLimited("addresses")
    String nearby() {
        return "ready";
    }

    /** The refusal is neither the first exception of the chain nor the last. */
    @QueryMapping
    String wrapped() {
        Decision refusal = limiter.tryAcquire("closed", "anyone");
        RateLimitExceededException refused = new RateLimitExceededException(refusal) {
            @Override
            public synchronized Throwable getCause() {
                return new IOException("Beneath it");
            }
        };
        throw new IllegalStateException("Around it", refused);
    }

    @MutationMapping
    boolean touch() {
        return true;
    }

    @SubscriptionMapping
    Flux<Order> placed(@Argument String feed) {
        if (feed.isEmpty()) {
            throw new IllegalArgumentException("No such feed");
        }
        return feed(feed).asFlux();
    }
}
