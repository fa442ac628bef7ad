package dev.ratelimit.internal.grpc;

import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.origin.AdaptivePermits;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.protocol.ProtocolOrigin;
import dev.ratelimit.internal.protocol.ProtocolRules;
import io.grpc.Context;
import io.grpc.ForwardingServerCall;
import io.grpc.ForwardingServerCallListener;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.Objects;
import org.springframework.core.Ordered;

/** Applies rules to gRPC calls, after Spring's interceptors have found the login. */
public record GrpcEntrance(ProtocolRules rules, Origins origins) implements ServerInterceptor, Ordered {

    public static final String HEALTH_SERVICE = "/grpc.health.v1.Health/";

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, R> call, Metadata metadata, ServerCallHandler<Q, R> next) {
        ProtocolOrigin origin = Objects.requireNonNull(
                call.getAttributes().get(GrpcArrival.ORIGIN),
                "A ServerInterceptorFilter must let both of the limiter's interceptors through.");
        // Kept, since the work may go on in threads that don't have it.
        origin.loggedIn(Principals.current());
        String method = origin.caller().target().spellings().get(0);
        Entry entry = rules.enter(origin, method.startsWith(HEALTH_SERVICE));
        if (entry != null && !admit(entry, call, origin)) {
            return new ServerCall.Listener<>() {};
        }
        // Last of all, so that an adaptive limit compares it with other calls of this method.
        origin.account().reached(() -> method);
        MethodDescriptor.MethodType type = call.getMethodDescriptor().getType();
        if (entry != null && !type.clientSendsOneMessage()) {
            AdaptivePermits.release(entry);
        }
        ServerCallHandler<Q, R> handler = entry != null && type == MethodDescriptor.MethodType.SERVER_STREAMING
                ? releasingOnceOpen(entry, next)
                : next;
        return new CallListener<>(
                origins,
                origin,
                null,
                Objects.requireNonNull(call.getAttributes().get(GrpcArrival.ANSWERED)),
                () -> handler.startCall(call, metadata));
    }

    /** A server stream is work for an adaptive limit until it sends its first message, or its handler returns. */
    private static <Q, R> ServerCallHandler<Q, R> releasingOnceOpen(Entry entry, ServerCallHandler<Q, R> next) {
        return (call, metadata) ->
                new ForwardingServerCallListener.SimpleForwardingServerCallListener<Q>(next.startCall(
                        new ForwardingServerCall.SimpleForwardingServerCall<Q, R>(call) {
                            @Override
                            public void sendHeaders(Metadata headers) {
                                AdaptivePermits.release(entry);
                                super.sendHeaders(headers);
                            }
                        },
                        metadata)) {
                    @Override
                    public void onHalfClose() {
                        super.onHalfClose();
                        AdaptivePermits.release(entry);
                    }
                };
    }

    /** Waits for the decision, and closes the call if that is a refusal. */
    static boolean admit(Entry entry, ServerCall<?, ?> call, ProtocolOrigin origin) {
        if (!entry.isDecided()) {
            Context.current().addListener(cancelled -> entry.stopWaiting(), Runnable::run);
        }
        entry.await();
        if (!entry.isAllowed()) {
            origin.account().await(origin.account().refused());
            StatusException refusal = GrpcRefusals.of(entry);
            call.close(refusal.getStatus(), refusal.getTrailers());
        }
        return entry.isAllowed();
    }

    /** As the nearest status of HTTP, for {@code count} and {@code failure-statuses}. */
    static Outcome outcomeOf(Status status) {
        Outcome outcome = switch (status.getCause() != null && Failures.refusalIn(status.getCause()) != null
                ? Status.Code.RESOURCE_EXHAUSTED
                : status.getCode()) {
            case OK -> Outcome.RETURNED;
            case CANCELLED -> Outcome.CUT_SHORT;
            case INVALID_ARGUMENT, FAILED_PRECONDITION, OUT_OF_RANGE -> Outcome.failed(400);
            case UNAUTHENTICATED -> Outcome.failed(401);
            case PERMISSION_DENIED -> Outcome.failed(403);
            case NOT_FOUND -> Outcome.failed(404);
            case ALREADY_EXISTS, ABORTED -> Outcome.failed(409);
            case RESOURCE_EXHAUSTED -> Outcome.failed(429);
            case UNAVAILABLE -> Outcome.failed(503);
            case UNKNOWN, DEADLINE_EXCEEDED, UNIMPLEMENTED, INTERNAL, DATA_LOSS -> Outcome.failed(500);
        };
        return status.getCause() == null ? outcome : outcome.with(Failures.loginIn(status.getCause()));
    }
}
