package dev.ratelimit.rpc;

import com.google.protobuf.StringValue;
import dev.ratelimit.testing.Http;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.Metadata;
import io.grpc.Status;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Calls {@link Orders}. */
record GrpcClient(ManagedChannel channel) implements AutoCloseable {

    /** {@code sent} has the response's headers, and is null if it had only trailers. */
    record Reply(Status.Code code, @Nullable Metadata sent, Metadata trailers) {}

    record Call(ClientCall<?, ?> handle, CompletableFuture<Reply> reply) {}

    static GrpcClient at(int port) {
        return new GrpcClient(ManagedChannelBuilder.forAddress("127.0.0.1", port)
                .usePlaintext()
                .build());
    }

    static Metadata.Key<String> key(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }

    /** {@code headers} are names and values in turn. */
    Call start(String method, String text, String... headers) {
        Metadata metadata = new Metadata();
        for (int i = 0; i < headers.length; i += 2) {
            metadata.put(key(headers[i]), headers[i + 1]);
        }
        CompletableFuture<Reply> reply = new CompletableFuture<>();
        ClientCall<StringValue, StringValue> call =
                channel.newCall(Orders.method(method), CallOptions.DEFAULT.withDeadlineAfter(1, TimeUnit.MINUTES));
        call.start(
                new ClientCall.Listener<>() {
                    private @Nullable Metadata sent;

                    @Override
                    public void onHeaders(Metadata received) {
                        sent = received;
                    }

                    @Override
                    public void onClose(Status status, Metadata trailers) {
                        reply.complete(new Reply(status.getCode(), sent, trailers));
                    }
                },
                metadata);
        call.request(10);
        call.sendMessage(StringValue.of(text));
        call.halfClose();
        return new Call(call, reply);
    }

    Call startAs(String user, String method, String text) {
        return start(method, text, "authorization", Http.basic(user, Users.RIGHT));
    }

    Status.Code callAs(String user, String method, String text) {
        return startAs(user, method, text).reply().join().code();
    }

    Status.Code call(String method, String text, String... headers) {
        return start(method, text, headers).reply().join().code();
    }

    @Override
    public void close() {
        channel.shutdownNow();
    }
}
