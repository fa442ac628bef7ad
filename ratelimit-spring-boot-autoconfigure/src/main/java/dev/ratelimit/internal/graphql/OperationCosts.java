package dev.ratelimit.internal.graphql;

import static java.util.concurrent.CompletableFuture.completedFuture;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.api.EngineRateLimiter;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import graphql.ExecutionResult;
import graphql.GraphQLContext;
import graphql.GraphqlErrorBuilder;
import graphql.execution.AbortExecutionException;
import graphql.execution.ExecutionContext;
import graphql.execution.instrumentation.ExecuteObjectInstrumentationContext;
import graphql.execution.instrumentation.FieldFetchingInstrumentationContext;
import graphql.execution.instrumentation.Instrumentation;
import graphql.execution.instrumentation.InstrumentationContext;
import graphql.execution.instrumentation.InstrumentationState;
import graphql.execution.instrumentation.SimpleInstrumentationContext;
import graphql.execution.instrumentation.parameters.InstrumentationCreateStateParameters;
import graphql.execution.instrumentation.parameters.InstrumentationExecuteOperationParameters;
import graphql.execution.instrumentation.parameters.InstrumentationExecutionParameters;
import graphql.execution.instrumentation.parameters.InstrumentationExecutionStrategyParameters;
import graphql.execution.instrumentation.parameters.InstrumentationFieldFetchParameters;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import org.springframework.graphql.server.WebGraphQlInterceptor;
import org.springframework.graphql.server.WebGraphQlRequest;
import org.springframework.graphql.server.WebGraphQlResponse;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Has each operation pay for the objects that it could fetch, and tells its {@link Operation} of the work that follows. */
public record OperationCosts(String rule, RateLimiter limiter, Origins origins)
        implements Instrumentation, WebGraphQlInterceptor {

    /** The cost is known only once graphql-java has begun, and that can't pause. So it begins on a thread that may wait. */
    @Override
    public Mono<WebGraphQlResponse> intercept(WebGraphQlRequest request, Chain chain) {
        return Mono.defer(() -> EventLoops.isCurrent()
                ? chain.next(request).subscribeOn(Schedulers.boundedElastic())
                : chain.next(request));
    }

    @Override
    public InstrumentationState createState(InstrumentationCreateStateParameters parameters) {
        return new Operation();
    }

    /** Unlike that of the operation, this context completes also if another instrumentation throws. */
    @Override
    public InstrumentationContext<ExecutionResult> beginExecution(
            InstrumentationExecutionParameters parameters, InstrumentationState state) {
        return SimpleInstrumentationContext.whenCompleted((result, failure) ->
                ((Operation) state).executed(result != null && result.getData() instanceof Publisher<?>));
    }

    @Override
    public InstrumentationContext<ExecutionResult> beginExecuteOperation(
            InstrumentationExecuteOperationParameters parameters, InstrumentationState state) {
        ExecutionContext execution = parameters.getExecutionContext();
        long minimum = execution.isMutationOperation() ? 1 : 0;
        long requested = Math.max(minimum, Estimate.of(execution));
        Decision decision = decide(execution.getGraphQLContext(), requested);
        ((Operation) state).decided(execution.getExecutionInput(), decision, requested, minimum);
        if (!decision.isAllowed()) {
            throw new AbortExecutionException(
                    List.of(GraphQlRefusals.errorOf(decision, GraphqlErrorBuilder.newError())));
        }
        return SimpleInstrumentationContext.noOp();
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

    @Override
    public @Nullable FieldFetchingInstrumentationContext beginFieldFetching(
            InstrumentationFieldFetchParameters field, InstrumentationState state) {
        // To look at a field makes graphql-java build an environment, which it spares plain properties.
        return field.isTrivialDataFetcher() || field.getExecutionContext().isSubscriptionOperation()
                ? null
                : ((Operation) state).watch(field);
    }

    @Override
    public @Nullable ExecuteObjectInstrumentationContext beginExecuteObject(
            InstrumentationExecutionStrategyParameters parameters, InstrumentationState state) {
        ((Operation) state).reached(parameters.getExecutionStrategyParameters().getExecutionStepInfo());
        return null;
    }

    @Override
    public CompletableFuture<ExecutionResult> instrumentExecutionResult(
            ExecutionResult result, InstrumentationExecutionParameters parameters, InstrumentationState state) {
        return completedFuture(((Operation) state).answer(result));
    }
}
