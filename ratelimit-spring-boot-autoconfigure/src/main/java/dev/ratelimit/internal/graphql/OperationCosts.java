package dev.ratelimit.internal.graphql;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.CodeDecision;
import dev.ratelimit.internal.api.EngineRateLimiter;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import graphql.ExecutionResult;
import graphql.GraphQLContext;
import graphql.GraphqlErrorBuilder;
import graphql.execution.AbortExecutionException;
import graphql.execution.ExecutionContext;
import graphql.execution.instrumentation.Instrumentation;
import graphql.execution.instrumentation.InstrumentationContext;
import graphql.execution.instrumentation.InstrumentationState;
import graphql.execution.instrumentation.SimpleInstrumentationContext;
import graphql.execution.instrumentation.parameters.InstrumentationExecuteOperationParameters;
import graphql.execution.instrumentation.parameters.InstrumentationExecutionParameters;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import org.springframework.graphql.server.WebGraphQlInterceptor;
import org.springframework.graphql.server.WebGraphQlRequest;
import org.springframework.graphql.server.WebGraphQlResponse;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Has each operation pay for the objects that it could return, and settles that to those that it did. */
public record OperationCosts(String rule, RateLimiter limiter, Origins origins)
        implements Instrumentation, WebGraphQlInterceptor {

    private static final String COST = OperationCosts.class.getName();

    /** The cost is known only once graphql-java has begun, and that can't pause. So it begins on a thread that may wait. */
    @Override
    public Mono<WebGraphQlResponse> intercept(WebGraphQlRequest request, Chain chain) {
        return Mono.defer(() -> EventLoops.isCurrent()
                ? chain.next(request).subscribeOn(Schedulers.boundedElastic())
                : chain.next(request));
    }

    @Override
    public InstrumentationContext<ExecutionResult> beginExecuteOperation(
            InstrumentationExecuteOperationParameters parameters, InstrumentationState state) {
        ExecutionContext execution = parameters.getExecutionContext();
        GraphQLContext context = execution.getGraphQLContext();
        ObjectCounts counts = new ObjectCounts(
                execution.getGraphQLSchema(),
                execution.getNormalizedQueryTree().get().getTopLevelFields());
        long requested = counts.possible();
        Decision decision = decide(context, requested);
        if (!decision.isAllowed()) {
            context.put(COST, cost(requested, 0));
            throw new AbortExecutionException(
                    List.of(GraphQlRefusals.errorOf(decision, GraphqlErrorBuilder.newError())));
        }
        return SimpleInstrumentationContext.whenCompleted((result, failure) -> {
            try (decision) {
                // Work that broke off keeps its estimate, unless that was only reserved and the client is not to blame.
                boolean isFree = result == null
                        && decision instanceof CodeDecision own
                        && own.isEstimate()
                        && !(failure instanceof CancellationException);
                // A subscription pays for one event when it opens.
                long actual = isFree
                        ? 0
                        : result == null || execution.isSubscriptionOperation()
                                ? requested
                                : counts.returned(result.getData());
                decision.settle(actual);
                context.put(COST, cost(requested, actual));
            }
        });
    }

    /** The asynchronous form, whose decision never waits where it is settled: that may be an event loop. */
    private Decision decide(GraphQLContext context, long units) {
        Origins.Handover handed = context.get(origins.key());
        Origin before = origins.carry(handed == null ? origins.detach() : handed.detached());
        try {
            return EngineRateLimiter.reserveAsync(limiter.attempt(rule).cost(units))
                    .join();
        } finally {
            origins.carry(before);
        }
    }

    private static Map<String, Long> cost(long requested, long actual) {
        return new TreeMap<>(Map.of("requested", requested, "actual", actual));
    }

    @Override
    public CompletableFuture<ExecutionResult> instrumentExecutionResult(
            ExecutionResult result, InstrumentationExecutionParameters parameters, InstrumentationState state) {
        Object cost = parameters.getGraphQLContext().get(COST);
        return completedFuture(cost == null ? result : result.transform(changed -> changed.addExtension("cost", cost)));
    }
}
