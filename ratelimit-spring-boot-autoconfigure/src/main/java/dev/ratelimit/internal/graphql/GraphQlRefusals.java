package dev.ratelimit.internal.graphql;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.Refusals;
import graphql.ErrorClassification;
import graphql.GraphQLError;
import graphql.GraphqlErrorBuilder;
import graphql.schema.DataFetchingEnvironment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Supplier;
import org.springframework.core.Ordered;
import org.springframework.graphql.execution.DataFetcherExceptionResolver;
import org.springframework.graphql.execution.SubscriptionExceptionResolver;
import reactor.core.publisher.Mono;

/** Turns an annotated field's refusal into an error on that field. The application's own resolvers are asked first. */
public final class GraphQlRefusals implements DataFetcherExceptionResolver, SubscriptionExceptionResolver, Ordered {

    private enum Type implements ErrorClassification {
        RATE_LIMITED
    }

    static GraphQLError errorOf(Decision refusal, GraphqlErrorBuilder<?> error) {
        Map<String, Object> extensions = new LinkedHashMap<>(Map.of("code", Type.RATE_LIMITED.name()));
        Optional.ofNullable(Refusals.retrySeconds(refusal))
                .ifPresent(seconds -> extensions.put("retryAfterSeconds", seconds));
        return error.message("%s", Refusals.explain(refusal))
                .errorType(Type.RATE_LIMITED)
                .extensions(extensions)
                .build();
    }

    private static Mono<List<GraphQLError>> resolve(Throwable failure, Supplier<GraphqlErrorBuilder<?>> error) {
        return Mono.justOrEmpty(Failures.refusalIn(failure))
                .map(refusal -> List.of(errorOf(refusal.getDecision(), error.get())));
    }

    @Override
    public Mono<List<GraphQLError>> resolveException(Throwable failure, DataFetchingEnvironment field) {
        return resolve(failure, () -> GraphqlErrorBuilder.newError(field));
    }

    @Override
    public Mono<List<GraphQLError>> resolveException(Throwable failure) {
        return resolve(failure, GraphqlErrorBuilder::newError);
    }

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
