package dev.ratelimit.internal.grpc;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.BasicCredentials;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.PasswordGate;
import dev.ratelimit.internal.origin.ServedCall;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.protocol.ProtocolCaller;
import dev.ratelimit.internal.protocol.ProtocolOrigin;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.protocol.RemoteClient;
import dev.ratelimit.internal.protocol.Target;
import dev.ratelimit.internal.rule.Route;
import io.grpc.Attributes;
import io.grpc.Context;
import io.grpc.ForwardingServerCall;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.core.Ordered;
import org.springframework.util.CollectionUtils;

/** Opens each gRPC call's account before Spring's interceptors check its password, and sees the status that it ends with. */
public record GrpcArrival(
        ProtocolRules rules,
        PasswordGate passwords,
        Origins origins,
        ServedCalls served,
        Account.Opener accounts,
        ClientAddresses addresses,
        KeyBeans beans)
        implements ServerInterceptor, Ordered {

    static final Attributes.Key<ProtocolOrigin> ORIGIN = Attributes.Key.create("dev.ratelimit.origin");

    static final Attributes.Key<CompletableFuture<Boolean>> ANSWERED = Attributes.Key.create("dev.ratelimit.answered");

    // Metadata refuses to be asked for any other name.
    private static final Pattern TEXT_HEADER = Pattern.compile("[\\w.-]+(?<!(?i)-bin)");
    // The names come from the settings, and each call asks for about eight.
    private static final LoadingCache<String, Optional<Metadata.Key<String>>> KEYS = Caffeine.newBuilder()
            .maximumSize(256)
            .executor(Runnable::run)
            .build(name -> TEXT_HEADER.matcher(name).matches()
                    ? Optional.of(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER))
                    : Optional.empty());

    private record Remote(String address, Metadata metadata) implements Peer {
        @Override
        public List<String> header(String name) {
            return values(metadata, name);
        }
    }

    @Override
    public int getOrder() {
        return HIGHEST_PRECEDENCE;
    }

    private static List<String> values(Metadata metadata, String name) {
        Iterable<String> found = KEYS.get(name).map(metadata::getAll).orElse(null);
        if (found == null) {
            return List.of();
        }
        List<String> values = new ArrayList<>(1);
        found.forEach(values::add);
        return values;
    }

    private RemoteClient addressOf(ServerCall<?, ?> call, Metadata metadata) {
        String remote = call.getAttributes().get(Grpc.TRANSPORT_ATTR_REMOTE_ADDR) instanceof InetSocketAddress socket
                        && socket.getAddress() != null
                ? socket.getAddress().getHostAddress()
                : Peer.UNKNOWN;
        String client = addresses.of(new Remote(remote, metadata));
        return new RemoteClient(client, addresses.keyOf(Objects.requireNonNullElse(client, remote)));
    }

    private ProtocolOrigin originOf(ServerCall<?, ?> call, Metadata metadata, @Nullable Origin request) {
        ProtocolCaller caller = new ProtocolCaller(
                new Target(Route.GRPC, List.of("/" + call.getMethodDescriptor().getFullMethodName()), Target.ANT),
                request == null ? addressOf(call, metadata) : request.caller(),
                name -> values(metadata, name),
                Principals::current,
                beans);
        return request == null
                ? rules.open(caller, accounts.ofRequest(true), List.of())
                : rules.open(caller, request.account(), request.loginRules());
    }

    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
            ServerCall<Q, R> call, Metadata metadata, ServerCallHandler<Q, R> next) {
        ServedCall carrier = served.take(CollectionUtils.firstElement(values(metadata, ServedCalls.HEADER)));
        ProtocolOrigin origin = originOf(call, metadata, carrier == null ? null : carrier.request());
        Context context = Context.current();
        AtomicBoolean cannotWrite = new AtomicBoolean();
        origin.watchClient(() -> context.isCancelled() || (carrier != null && (carrier.isOver() || cannotWrite.get())));
        // As over HTTP, so that Basic is guarded under any manager. Spring gRPC reads the header's last line.
        String name = carrier != null || origin.loginRules().isEmpty()
                ? null
                : BasicCredentials.nameIn(CollectionUtils.lastElement(values(metadata, "authorization")));
        if (name != null
                && !GrpcEntrance.admit(passwords.enter(FilterStage.BEFORE_SECURITY, origin, name), call, origin)) {
            return new ServerCall.Listener<>() {};
        }
        // A stream's work ends at a cancel, since gRPC throws at its next message.
        CompletableFuture<Boolean> answered =
                call.getMethodDescriptor().getType().serverSendsOneMessage()
                        ? new CompletableFuture<>()
                        : CompletableFuture.completedFuture(true);
        Attributes attributes = call.getAttributes().toBuilder()
                .set(ORIGIN, origin)
                .set(ANSWERED, answered)
                .build();
        ServerCall<Q, R> watched = new ForwardingServerCall.SimpleForwardingServerCall<>(call) {
            @Override
            public Attributes getAttributes() {
                return attributes;
            }

            @Override
            public void sendHeaders(Metadata headers) {
                write(() -> super.sendHeaders(headers));
            }

            @Override
            public void sendMessage(R message) {
                write(() -> super.sendMessage(message));
            }

            /**
             * Under the servlet container a write throws once the client has left, and the handler never gets to close.
             * That can be the first sign of the hang-up, which must not pass for a failure that costs nothing.
             */
            private void write(Runnable write) {
                try {
                    write.run();
                } catch (RuntimeException e) {
                    cannotWrite.set(true);
                    answered.complete(true);
                    throw e;
                }
            }

            /** A handler that learns of the cancel has no reason to answer. */
            @Override
            public boolean isCancelled() {
                boolean isCancelled = super.isCancelled();
                if (isCancelled) {
                    answered.complete(true);
                }
                return isCancelled;
            }

            @Override
            public void close(Status status, Metadata trailers) {
                origin.end(GrpcEntrance.outcomeOf(status));
                answered.complete(true);
                super.close(status, trailers);
            }
        };
        return new CallListener<>(origins, origin, carrier, answered, () -> next.startCall(watched, metadata));
    }
}
