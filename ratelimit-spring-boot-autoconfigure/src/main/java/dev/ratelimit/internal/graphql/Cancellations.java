package dev.ratelimit.internal.graphql;

import graphql.ExecutionInput;
import java.time.Duration;
import org.springframework.util.ClassUtils;
import reactor.core.Disposable;
import reactor.core.Disposables;
import reactor.core.publisher.Flux;
import reactor.core.scheduler.Schedulers;

/** From graphql-java 25 on, an execution is cancelled when its client leaves. */
final class Cancellations {
    private static final boolean CAN_BE_CANCELLED = ClassUtils.hasMethod(ExecutionInput.class, "isCancelled");
    private static final Duration INTERVAL = Duration.ofMillis(250);

    private Cancellations() {}

    static boolean isCancelled(ExecutionInput input) {
        return CAN_BE_CANCELLED && input.isCancelled();
    }

    /**
     * A cancelled execution may never dispatch the keys that its data loaders have queued. It would then never end, and
     * keep its slot and its reservation. Nothing announces a cancellation, so this looks for one.
     */
    static Disposable dispatchStrandedLoads(ExecutionInput input) {
        if (!CAN_BE_CANCELLED || input.getDataLoaderRegistry().getKeys().isEmpty()) {
            return Disposables.disposed();
        }
        return Flux.interval(INTERVAL)
                .filter(tick ->
                        input.isCancelled() && input.getDataLoaderRegistry().dispatchDepth() > 0)
                .subscribe(tick -> Schedulers.boundedElastic().schedule(input.getDataLoaderRegistry()::dispatchAll));
    }
}
