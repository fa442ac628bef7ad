package dev.ratelimit.internal.grpc;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.Refusals;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusException;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.grpc.server.exception.GrpcExceptionHandler;

/** Turns a refusal into gRPC's status. The application's own handlers are asked first. */
public final class GrpcRefusals implements GrpcExceptionHandler, Ordered {

    private static final Metadata.Key<String> PUSHBACK =
            Metadata.Key.of(Refusals.GRPC_PUSHBACK, Metadata.ASCII_STRING_MARSHALLER);

    static StatusException of(Decision refusal) {
        Metadata trailers = new Metadata();
        trailers.put(PUSHBACK, Refusals.grpcPushbackMillis(refusal));
        return Status.fromCodeValue(Refusals.grpcCode(refusal))
                .withDescription(Refusals.explain(refusal))
                .asException(trailers);
    }

    @Override
    public @Nullable StatusException handleException(Throwable failure) {
        RateLimitExceededException refusal = Failures.refusalIn(failure);
        return refusal == null ? null : of(refusal.getDecision());
    }

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }
}
