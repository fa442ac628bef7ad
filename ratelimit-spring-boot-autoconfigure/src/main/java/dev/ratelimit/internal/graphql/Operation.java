package dev.ratelimit.internal.graphql;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.rule.Limit;
import graphql.ExecutionInput;
import graphql.ExecutionResult;
import graphql.execution.ExecutionContext;
import graphql.execution.ExecutionStepInfo;
import graphql.execution.instrumentation.FieldFetchingInstrumentationContext;
import graphql.execution.instrumentation.InstrumentationState;
import graphql.execution.instrumentation.parameters.InstrumentationFieldFetchParameters;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import org.reactivestreams.Publisher;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** What one operation owes. It is settled, and its slot is freed, when its execution, fetchers and stream have all ended. */
final class Operation implements InstrumentationState {
    /** Nothing tells of a stream that is dropped unread, as when an interceptor replaces the response. */
    private static final Duration WAIT_FOR_SUBSCRIBER = Duration.ofSeconds(5);

    private final FetchedObjects fetched = new FetchedObjects();
    private final Disposable.Swap strandedLoads = Disposables.swap();
    private @Nullable Decision decision;
    private long requested;
    private long minimum;
    private int fetchers;
    private boolean hasEnded;
    private boolean isStream;
    private volatile boolean hasSubscriber;

    synchronized void decided(ExecutionInput input, Decision given, long estimate, long least) {
        decision = given;
        requested = estimate;
        minimum = given.isAllowed() ? least : 0;
        strandedLoads.update(Cancellations.dispatchStrandedLoads(input));
    }

    FieldFetchingInstrumentationContext watch(InstrumentationFieldFetchParameters field) {
        return new FieldFetchingInstrumentationContext() {
            @Override
            public void onDispatched() {
                fetcherBegan();
            }

            @Override
            public void onCompleted(@Nullable Object value, @Nullable Throwable failure) {
                fetcherEnded(field, value);
            }
        };
    }

    private synchronized void fetcherBegan() {
        fetchers++;
    }

    private synchronized void fetcherEnded(InstrumentationFieldFetchParameters field, @Nullable Object value) {
        ExecutionContext execution = field.getExecutionContext();
        boolean isDropped = Cancellations.isCancelled(execution.getExecutionInput());
        try {
            fetched.given(field.getExecutionStepInfo(), value, isDropped, execution.getValueUnboxer());
        } finally {
            fetchers--;
            settleIfIdle();
        }
    }

    synchronized void reached(ExecutionStepInfo object) {
        fetched.reached(object);
        settleIfIdle();
    }

    /** A subscription pays for one event when it opens. */
    synchronized void executed(boolean gaveStream) {
        isStream = gaveStream;
        if (gaveStream && decision != null) {
            strandedLoads.dispose();
            decision.settle(actual());
            Mono.delay(WAIT_FOR_SUBSCRIBER).filter(late -> !hasSubscriber).subscribe(late -> end());
        } else {
            end();
        }
    }

    private synchronized void end() {
        hasEnded = true;
        settleIfIdle();
    }

    /** Work can outlive an execution that has failed. It is then settled again. */
    private void settleIfIdle() {
        if (hasEnded && fetchers == 0 && decision != null) {
            strandedLoads.dispose();
            try (Decision ending = decision) {
                ending.settle(actual());
            }
        }
    }

    private long actual() {
        return Math.min(Limit.MAX_COUNT, isStream ? requested : Math.max(minimum, fetched.count()));
    }

    /** Shows the cost. A stream frees its slot before its subscriber hears of its end, for their next subscription. */
    synchronized ExecutionResult answer(ExecutionResult result) {
        if (decision == null) {
            return result;
        }
        Map<String, Long> cost = new TreeMap<>(Map.of("requested", requested, "actual", actual()));
        // A copy, since the application's own may be immutable.
        Map<Object, Object> extensions =
                new LinkedHashMap<>(Objects.requireNonNullElse(result.getExtensions(), Map.of()));
        extensions.put("cost", cost);
        return result.transform(answer -> {
            answer.extensions(extensions);
            if (result.getData() instanceof Publisher<?> events) {
                answer.data(Flux.from(events)
                        .doFirst(() -> hasSubscriber = true)
                        .doOnTerminate(this::end)
                        .doOnCancel(this::end));
            }
        });
    }
}
