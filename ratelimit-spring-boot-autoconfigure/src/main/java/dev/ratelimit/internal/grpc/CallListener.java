package dev.ratelimit.internal.grpc;

import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.ServedCall;
import dev.ratelimit.internal.protocol.ProtocolOrigin;
import io.grpc.ServerCall;
import io.grpc.Status;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Runs each step of a call for its origin, on whichever thread gRPC gives it. */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing waits for a call's end.
final class CallListener<Q> extends ServerCall.Listener<Q> {

    /** Some handlers drop a cancelled call without a word, so their work is taken to end after this long. */
    private static final int SECONDS_AFTER_CANCEL = 30;

    private final Origins origins;
    private final ProtocolOrigin origin;
    private final @Nullable ServedCall served;
    private final ServerCall.Listener<Q> service;
    private final CompletableFuture<Boolean> answered;
    private boolean hasStarted;

    /** {@code answered} completes when the handler is done with the call, on whichever thread it has passed the work to. */
    CallListener(
            Origins origins,
            ProtocolOrigin origin,
            @Nullable ServedCall served,
            CompletableFuture<Boolean> answered,
            Supplier<ServerCall.Listener<Q>> start) {
        this.origins = origins;
        this.origin = origin;
        this.served = served;
        this.answered = answered;
        this.service = within(start);
    }

    private <T> T within(Supplier<T> step) {
        Optional.ofNullable(served).ifPresent(ServedCall::beginStep);
        Origin before = origins.carry(origin);
        try {
            return step.get();
        } catch (RuntimeException | Error e) {
            // Whoever catches it closes the call further out, where the limiter doesn't see that.
            origin.end(GrpcEntrance.outcomeOf(Status.fromThrowable(e)));
            answered.complete(true);
            throw e;
        } finally {
            origins.carry(before);
            Optional.ofNullable(served).ifPresent(ServedCall::endStep);
        }
    }

    private void run(Runnable step) {
        within(() -> {
            step.run();
            return true;
        });
    }

    @Override
    public void onMessage(Q message) {
        run(() -> service.onMessage(message));
    }

    @Override
    public void onHalfClose() {
        // This starts most handlers. None must start for a client who has left, and whose slot is free again.
        run(() -> {
            if (served == null || !served.isOver()) {
                hasStarted = true;
                if (served != null) {
                    served.beginStep();
                    answered.thenRun(served::endStep);
                }
                service.onHalfClose();
            }
        });
    }

    @Override
    public void onReady() {
        run(service::onReady);
    }

    @Override
    public void onCancel() {
        run(service::onCancel);
        if (!hasStarted || answered.isDone()) {
            origin.end(Outcome.CUT_SHORT);
        } else {
            answered.completeOnTimeout(true, SECONDS_AFTER_CANCEL, TimeUnit.SECONDS)
                    .thenRunAsync(() -> origin.end(Outcome.CUT_SHORT));
        }
    }

    @Override
    public void onComplete() {
        run(service::onComplete);
        origin.end();
        answered.complete(true);
    }
}
