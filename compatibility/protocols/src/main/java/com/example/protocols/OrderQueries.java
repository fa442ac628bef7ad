package com.example.protocols;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import graphql.GraphQLError;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.springframework.graphql.data.method.annotation.Argument;
import org.springframework.graphql.data.method.annotation.GraphQlExceptionHandler;
import org.springframework.graphql.data.method.annotation.QueryMapping;
import org.springframework.graphql.data.method.annotation.SchemaMapping;
import org.springframework.stereotype.Controller;
import reactor.core.publisher.Mono;

/** Every list has two orders at most. */
@Controller
public class OrderQueries {
    public record Order(int id) {}

    @QueryMapping
    public List<Order> orders(@Argument int first) {
        return IntStream.range(0, Math.min(2, first)).mapToObj(Order::new).toList();
    }

    /** The schema forbids a null here, so the whole answer becomes one. */
    @QueryMapping
    public Optional<Order> lost() {
        return Optional.empty();
    }

    @SchemaMapping
    public List<Order> related(Order order, @Argument int first) {
        return orders(first);
    }

    @QueryMapping
    @RateLimited("api")
    public String report() {
        return "ready";
    }

    @QueryMapping
    @RateLimited("api")
    public Mono<String> forecast() {
        return Mono.just("ready");
    }

    @Controller
    public static class Invoices {
        @QueryMapping
        @RateLimited(limit = "0/day")
        public String invoice() {
            return "ready";
        }

        @GraphQlExceptionHandler
        public GraphQLError refused(RateLimitExceededException refusal) {
            return GraphQLError.newError().message("Our own words").build();
        }
    }
}
