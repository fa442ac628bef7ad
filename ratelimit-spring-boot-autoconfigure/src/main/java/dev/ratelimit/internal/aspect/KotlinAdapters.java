package dev.ratelimit.internal.aspect;

import kotlin.Unit;
import kotlinx.coroutines.Deferred;
import kotlinx.coroutines.flow.Flow;
import kotlinx.coroutines.flow.FlowKt;
import kotlinx.coroutines.reactive.ReactiveFlowKt;
import kotlinx.coroutines.reactor.ReactorContext;
import org.reactivestreams.Publisher;
import org.springframework.core.ReactiveAdapter;
import reactor.core.publisher.Flux;
import reactor.core.publisher.FluxSink;
import reactor.core.publisher.Mono;
import reactor.util.context.Context;

/**
 * A Flow that went through Reactor would lose its nulls, its collector's context and its pace. So the Flow itself is handed
 * to the collector, and the publishers in between only watch it. This class loads only if coroutines are there.
 */
final class KotlinAdapters {
    private static final Object COLLECTOR = new Object();

    private KotlinAdapters() {}

    /** In place of Spring's adapter for a Flow or a Deferred. */
    static ReactiveAdapter replacing(ReactiveAdapter spring) {
        return spring.isMultiValue()
                ? new ReactiveAdapter(
                        spring.getDescriptor(), flow -> handOver((Flow<?>) flow, spring), KotlinAdapters::collect)
                : new ReactiveAdapter(
                        spring.getDescriptor(),
                        work -> Mono.from(spring.toPublisher(work)).doOnCancel(() -> ((Deferred<?>) work).cancel(null)),
                        spring::fromPublisher);
    }

    private static Flow<Object> collect(Publisher<?> call) {
        Flux<Flow<?>> flows = Flux.create(collector -> {
            Context context = Context.of(collector.contextView()).put(COLLECTOR, collector);
            collector.onCancel(Flux.from(call).subscribe(null, collector::error, collector::complete, context));
        });
        return FlowKt.flattenConcat(ReactiveFlowKt.asFlow(flows));
    }

    /** There is no collector if Spring's proxy makes the Flow, as it does for a function that suspends. */
    private static Publisher<Object> handOver(Flow<?> flow, ReactiveAdapter spring) {
        return Flux.deferContextual(context -> context.<FluxSink<Flow<?>>>getOrEmpty(COLLECTOR)
                .<Publisher<Object>>map(collector -> Flux.create(watcher -> collector.next(watched(flow, watcher))))
                .orElseGet(() -> spring.toPublisher(flow)));
    }

    private static Flow<?> watched(Flow<?> flow, FluxSink<Object> watcher) {
        Flow<?> watched = FlowKt.onEach(flow, (element, continuation) -> {
            if (element != null) {
                watcher.next(element);
            }
            return Unit.INSTANCE;
        });
        // Java can't call catch. This too sees only the Flow's own failures. Any other cancels the subscription.
        watched = FlowKt.retry(watched, 1, (failure, continuation) -> {
            watcher.error(failure);
            return false;
        });
        watched = FlowKt.onCompletion(watched, (collector, failure, continuation) -> {
            if (failure == null) {
                watcher.complete();
            }
            return Unit.INSTANCE;
        });
        return FlowKt.flowOn(
                watched, new ReactorContext(Context.of(watcher.contextView()).delete(COLLECTOR)));
    }
}
