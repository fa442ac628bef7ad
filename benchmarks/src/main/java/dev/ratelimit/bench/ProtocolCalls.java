package dev.ratelimit.bench;

import static dev.ratelimit.bench.Contender.API_KEYS;
import static java.util.Objects.requireNonNull;

import dev.ratelimit.bench.Entrances.Case;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.graphql.OperationCosts;
import dev.ratelimit.internal.grpc.GrpcArrival;
import dev.ratelimit.internal.grpc.GrpcEntrance;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.stomp.StompEntrance;
import dev.ratelimit.internal.stomp.StompSessions;
import dev.ratelimit.testing.Node;
import graphql.GraphQL;
import graphql.execution.instrumentation.Instrumentation;
import graphql.execution.instrumentation.SimplePerformantInstrumentation;
import graphql.execution.preparsed.PreparsedDocumentEntry;
import graphql.parser.Parser;
import graphql.schema.DataFetcher;
import graphql.schema.idl.RuntimeWiring;
import graphql.schema.idl.SchemaGenerator;
import graphql.schema.idl.SchemaParser;
import io.grpc.Attributes;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.Status;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import org.springframework.messaging.simp.SimpMessageHeaderAccessor;
import org.springframework.messaging.simp.SimpMessageType;
import org.springframework.messaging.simp.SimpMessagingTemplate;
import org.springframework.messaging.simp.annotation.support.SimpAnnotationMethodMessageHandler;
import org.springframework.messaging.support.ExecutorSubscribableChannel;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.util.Assert;

/** A call of each protocol, for {@link Entrances}. Each runs its library's hooks as a server would, with no transport. */
final class ProtocolCalls {
    /** The application has none of the protocols' servers, which would bring these. */
    static final List<Class<?>> BEANS =
            List.of(ProtocolRules.class, ServedCalls.class, GrpcArrival.class, GrpcEntrance.class);

    private static final String HEADER = "X-API-Key";
    private static final String SCHEMA = """
            type Query { orders(first: Int): [Order] }
            type Order { id: ID, items(first: Int): [Item] }
            type Item { id: ID }
            """;

    /** An empty message. */
    private static final class Empty implements MethodDescriptor.Marshaller<String> {
        @Override
        public InputStream stream(String message) {
            return InputStream.nullInputStream();
        }

        @Override
        public String parse(InputStream bytes) {
            return "";
        }
    }

    private static final class UnaryCall extends ServerCall<String, String> {
        private static final MethodDescriptor<String, String> METHOD = MethodDescriptor.newBuilder(
                        new Empty(), new Empty())
                .setType(MethodDescriptor.MethodType.UNARY)
                .setFullMethodName("shop.Orders/Get")
                .build();
        private static final Attributes PEER = Attributes.newBuilder()
                .set(Grpc.TRANSPORT_ATTR_REMOTE_ADDR, new InetSocketAddress(InetAddress.getLoopbackAddress(), 1))
                .build();

        @Override
        public void request(int messages) {}

        @Override
        public void sendHeaders(Metadata headers) {}

        @Override
        public void sendMessage(String message) {}

        @Override
        public void close(Status status, Metadata trailers) {
            Assert.state(status.isOk(), "The call was refused");
        }

        @Override
        public boolean isCancelled() {
            return false;
        }

        @Override
        public Attributes getAttributes() {
            return PEER;
        }

        @Override
        public MethodDescriptor<String, String> getMethodDescriptor() {
            return METHOD;
        }
    }

    private ProtocolCalls() {}

    static List<Case> of(Node node) {
        Instrumentation none = SimplePerformantInstrumentation.INSTANCE;
        Instrumentation costs = new OperationCosts("r", node.limiter(), node.bean(Origins.class));
        String small = "{ orders(first: 1) { id } }";
        String large = "{ orders(first: 50) { id items(first: 20) { id } } }";
        return List.of(
                new Case(
                        "gRPC, a unary call",
                        grpc(List.of()),
                        grpc(List.of(node.bean(GrpcEntrance.class), node.bean(GrpcArrival.class)))),
                new Case("GraphQL, 1 object", graphQl(small, none), graphQl(small, costs)),
                new Case("GraphQL, 1,050 objects", graphQl(large, none), graphQl(large, costs)),
                new Case("STOMP, 100 destinations", stomp(node, false), stomp(node, true)));
    }

    /** The last interceptor runs first. */
    private static IntConsumer grpc(List<ServerInterceptor> interceptors) {
        ServerCallHandler<String, String> handler = (call, metadata) -> new ServerCall.Listener<>() {
            @Override
            public void onHalfClose() {
                call.sendHeaders(new Metadata());
                call.sendMessage("");
                call.close(Status.OK, new Metadata());
            }
        };
        for (ServerInterceptor interceptor : interceptors) {
            ServerCallHandler<String, String> next = handler;
            handler = (call, metadata) -> interceptor.interceptCall(call, metadata, next);
        }
        ServerCallHandler<String, String> server = handler;
        Metadata.Key<String> header = Metadata.Key.of(HEADER, Metadata.ASCII_STRING_MARSHALLER);
        return key -> {
            Metadata metadata = new Metadata();
            metadata.put(header, API_KEYS.get(key));
            ServerCall.Listener<String> listener = server.startCall(new UnaryCall(), metadata);
            listener.onReady();
            listener.onMessage("");
            listener.onHalfClose();
            listener.onComplete();
        };
    }

    /** The query is parsed only once, which leaves the limiter its largest share. */
    private static IntConsumer graphQl(String query, Instrumentation instrumentation) {
        DataFetcher<?> objects =
                field -> Collections.nCopies(requireNonNull(field.<Integer>getArgument("first")), Map.of("id", 1));
        RuntimeWiring wiring = RuntimeWiring.newRuntimeWiring()
                .type("Query", type -> type.dataFetcher("orders", objects))
                .type("Order", type -> type.dataFetcher("items", objects))
                .build();
        PreparsedDocumentEntry parsed = new PreparsedDocumentEntry(Parser.parse(query));
        GraphQL server = GraphQL.newGraphQL(
                        new SchemaGenerator().makeExecutableSchema(new SchemaParser().parse(SCHEMA), wiring))
                .preparsedDocumentProvider((input, parser) -> CompletableFuture.completedFuture(parsed))
                .instrumentation(instrumentation)
                .build();
        return key -> Assert.state(server.execute(query).getErrors().isEmpty(), "The operation failed");
    }

    private static IntConsumer stomp(Node node, boolean isLimited) {
        ExecutorSubscribableChannel inbound = new ExecutorSubscribableChannel();
        ExecutorSubscribableChannel outbound = new ExecutorSubscribableChannel();
        SimpAnnotationMethodMessageHandler handlers =
                new SimpAnnotationMethodMessageHandler(inbound, outbound, new SimpMessagingTemplate(outbound));
        handlers.setDestinationPrefixes(List.of("/app"));
        inbound.subscribe(handlers);
        if (isLimited) {
            inbound.addInterceptor(new StompEntrance(
                    node.bean(ProtocolRules.class),
                    new StompSessions(node.bean(KeyBeans.class), () -> outbound),
                    handlers,
                    node.bean(Account.Opener.class),
                    node.bean(Origins.class)));
        }
        return key -> {
            SimpMessageHeaderAccessor frame = SimpMessageHeaderAccessor.create(SimpMessageType.MESSAGE);
            frame.setDestination("/app/chat/" + key % 100);
            frame.setNativeHeader(HEADER, API_KEYS.get(key));
            frame.setLeaveMutable(true);
            Assert.state(inbound.send(MessageBuilder.createMessage("", frame.getMessageHeaders())), "It was refused");
        };
    }
}
