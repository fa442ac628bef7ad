package com.example.protocols;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.protobuf.StringValue;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptors;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.springframework.context.ApplicationContext;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;

record GrpcChecks(ManagedChannel server, Http http) {
    private static final Status.Code OK = Status.Code.OK;
    private static final Status.Code EXHAUSTED = Status.Code.RESOURCE_EXHAUSTED;
    private static final Map<String, ?> RETRIES = Map.of(
            "methodConfig",
            List.of(Map.of(
                    "name", List.of(Map.of("service", "shop.Orders", "method", "Poll")),
                    "retryPolicy",
                            Map.of(
                                    "maxAttempts",
                                    2.0,
                                    "initialBackoff",
                                    "0.001s",
                                    "maxBackoff",
                                    "0.001s",
                                    "backoffMultiplier",
                                    1.0,
                                    "retryableStatusCodes",
                                    List.of("RESOURCE_EXHAUSTED")))));

    private static GrpcChecks at(int port, Http http) {
        return new GrpcChecks(
                ManagedChannelBuilder.forAddress("127.0.0.1", port)
                        .usePlaintext()
                        .defaultServiceConfig(RETRIES)
                        .enableRetry()
                        .build(),
                http);
    }

    static void onItsOwnPort(ApplicationContext context, Http http) {
        GrpcChecks checks = at(context.getBean(GrpcServerLifecycle.class).getPort(), http);
        assertThat(calls(3, checks.as("ann", "x-client", "a"), "Poll"))
                .as("it retries, and meets no rule of HTTP")
                .containsOnly(OK);
        checks.all();
    }

    static void throughTheServlet(ApplicationContext context, Http http) {
        GrpcChecks checks = at(http.port(), http);
        assertThat(calls(3, checks.as("pro-ann", "x-client", "a"), "Get")).containsExactly(OK, OK, EXHAUSTED);
        assertThat(calls(2, checks.as("pro-ann", "x-client", "b", "x-tenant", "b"), "Get"))
                .containsExactly(OK, EXHAUSTED);
        assertThat(calls(2, checks.as("pro-ann", "x-client", "b"), "Get"))
                .as("a refused call has paid HTTP's rule nothing")
                .containsExactly(OK, EXHAUSTED);
        checks.all();
    }

    private static Metadata authorization(String credentials) {
        Metadata metadata = new Metadata();
        metadata.put(key("authorization"), credentials);
        return metadata;
    }

    private Channel as(String user, String... more) {
        Metadata metadata = authorization(Http.credentials(user));
        for (int i = 0; i < more.length; i += 2) {
            metadata.put(key(more[i]), more[i + 1]);
        }
        return ClientInterceptors.intercept(server, MetadataUtils.newAttachHeadersInterceptor(metadata));
    }

    private static Metadata.Key<String> key(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }

    private static StatusRuntimeException call(Channel channel, String method, String text) {
        try {
            ClientCalls.blockingUnaryCall(
                    channel,
                    OrderService.method(method),
                    CallOptions.DEFAULT.withDeadlineAfter(1, TimeUnit.MINUTES),
                    StringValue.of(text));
            return Status.OK.asRuntimeException();
        } catch (StatusRuntimeException e) {
            return e;
        }
    }

    private static List<Status.Code> calls(int count, Channel channel, String method) {
        return Stream.generate(() -> call(channel, method, "").getStatus().getCode())
                .limit(count)
                .toList();
    }

    /** Gives what closes the stream, once its first message has come. */
    private static Runnable open(Channel channel, String method) {
        ClientCall<StringValue, StringValue> call = channel.newCall(OrderService.method(method), CallOptions.DEFAULT);
        ClientCalls.blockingServerStreamingCall(call, StringValue.of("")).next();
        return () -> call.cancel("enough", null);
    }

    private void all() {
        for (String method : List.of("Get", "Place")) {
            assertThat(calls(4, as("free" + method), method)).containsExactly(OK, OK, OK, EXHAUSTED);
            assertThat(calls(6, as("pro" + method), method)).containsExactly(OK, OK, OK, OK, OK, EXHAUSTED);
            StatusRuntimeException refusal = call(as("free" + method), method, "");
            assertThat(refusal.getStatus().getDescription()).containsPattern("Retry in 28\\d+ s");
            assertThat(refusal.getTrailers().get(key("grpc-retry-pushback-ms"))).matches("28\\d{6}");
            assertThat(http.remaining("pro" + method)).isEqualTo("0");
        }
        guardsPasswords();
        holdsItsSlot("Watch");
        holdsItsSlot("Follow");
        shedsWhileBusy();
        assertThat(calls(3, as("ann"), "Cancel"))
                .as("the application's handler")
                .containsExactly(OK, OK, Status.Code.ABORTED);
        assertThat(call(as("ann"), "Find", "missing").getStatus().getCode()).isEqualTo(Status.Code.NOT_FOUND);
        assertThat(calls(2, as("ann"), "Find")).as("only successes count").containsExactly(OK, EXHAUSTED);

        Channel tenant = as("bob", "x-tenant", "acme", "x-client", "acme");
        assertThat(calls(2, tenant, "Get")).containsExactly(OK, EXHAUSTED);
        for (int i = 0; i < 3; i++) {
            assertThat(HealthGrpc.newBlockingStub(tenant)
                            .check(HealthCheckRequest.getDefaultInstance())
                            .getStatus())
                    .isEqualTo(HealthCheckResponse.ServingStatus.SERVING);
        }
        server.shutdownNow();
    }

    private void guardsPasswords() {
        String guess = Base64.getEncoder().encodeToString("eve:wrong".getBytes(StandardCharsets.UTF_8));
        Channel guesser = ClientInterceptors.intercept(
                server, MetadataUtils.newAttachHeadersInterceptor(authorization("Basic " + guess)));
        assertThat(calls(5, guesser, "Find")).containsOnly(Status.Code.UNAUTHENTICATED);
        assertThat(calls(1, as("eve"), "Find"))
                .as("no sixth password is checked")
                .containsExactly(EXHAUSTED);
    }

    private void shedsWhileBusy() {
        Channel watcher = as("watcher");
        CompletableFuture<List<Status.Code>> first = CompletableFuture.supplyAsync(() -> calls(1, watcher, "Hold"));
        await().until(OrderService.HOLDS::tryAcquire);
        assertThat(calls(1, watcher, "Hold")).containsExactly(Status.Code.UNAVAILABLE);
        OrderService.GOES_ON.release();
        assertThat(first.join()).containsExactly(OK);
    }

    private void holdsItsSlot(String method) {
        Channel watcher = as("watcher");
        Runnable close = open(watcher, method);
        assertThat(calls(1, watcher, method)).as(method).containsExactly(EXHAUSTED);
        close.run();
        await().ignoreExceptions()
                .until(() -> open(watcher, method), again -> true)
                .run();
    }
}
