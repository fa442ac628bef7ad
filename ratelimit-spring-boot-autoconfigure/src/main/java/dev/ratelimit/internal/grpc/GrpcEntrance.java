package dev.ratelimit.internal.grpc;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.protocol.Connections;
import dev.ratelimit.internal.protocol.ProtocolCaller;
import dev.ratelimit.internal.protocol.ProtocolOrigin;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.rule.Route;
import io.grpc.Context;
import io.grpc.ForwardingServerCall;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import io.grpc.StatusException;
import java.util.List;
import java.util.Map;
import java.util.stream.StreamSupport;
import org.springframework.core.Ordered;
import org.springframework.util.CollectionUtils;

/** Applies rules to gRPC calls, after Spring's interceptors have found the login, and follows each call to its end. */
public record GrpcEntrance(
        ProtocolRules rules, Connections connections, Account.Opener accounts, Origins origins, ServedCalls served)
        implements ServerInterceptor, Ordered {

    public static final String HEALTH_SERVICE = "/grpc.health.v1.Health/";

    @Override
    public int getOrder() {
        return LOWEST_PRECEDENCE;
    }

    private static List<String> values(Metadata metadata, String name) {
        // Metadata refuses to be asked for any other name.
        Iterable<String> values = name.matches("[\\w.-]+") && !name.endsWith(Metadata.BINARY_HEADER_SUFFIX)
                ? metadata.getAll(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER))
                : null;
        return values == null
                ? List.of()
                : StreamSupport.stream(values.spliterator(), false).toList();
    }

    private ProtocolOrigin originOf(ServerCall<?, ?> call, Metadata metadata) {
        Origin request = served.take(CollectionUtils.firstElement(values(metadata, ServedCalls.HEADER)));
        CallerContext connection = request != null
                ? request.caller()
                : connections.of(
                        Route.GRPC,
                        call.getAttributes().get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR),
                        name -> values(metadata, name),
                        Principals.current());
        return new ProtocolOrigin(
                new ProtocolCaller(
                        Route.GRPC,
                        "/" + call.getMethodDescriptor().getFullMethodName(),
                        connection,
                        name -> CollectionUtils.firstElement(values(metadata, name)),
                        Map.of()),
                request != null ? request.account() : accounts.ofRequest(true));
    }

    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, R> call, Metadata metadata, ServerCallHandler<Q, R> next) {
        ProtocolOrigin origin = originOf(call, metadata);
        Entry entry = rules.enter(origin, origin.caller().target().startsWith(HEALTH_SERVICE));
        if (entry != null) {
            if (!entry.isDecided()) {
                Context.current().addListener(cancelled -> entry.stopWaiting(), Runnable::run);
            }
            entry.await();
            if (!entry.isAllowed()) {
                origin.account().await(origin.account().refused());
                StatusException refusal = GrpcRefusals.of(entry);
                call.close(refusal.getStatus(), refusal.getTrailers());
                return new ServerCall.Listener<>() {};
            }
        }
        // Last of all, so that an adaptive limit compares it with other calls of this method.
        origin.account().reached(origin.caller()::target);
        ServerCall<Q, R> watched = new ForwardingServerCall.SimpleForwardingServerCall<>(call) {
            @Override
            public void close(Status status, Metadata trailers) {
                origin.end(outcomeOf(status));
                super.close(status, trailers);
            }
        };
        return new CallListener<>(origins, origin, () -> next.startCall(watched, metadata));
    }

    /** As the nearest status of HTTP, for {@code count} and {@code failure-statuses}. */
    static Outcome outcomeOf(Status status) {
        return switch (status.getCause() instanceof RateLimitExceededException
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
    }
}
