package dev.ratelimit.rpc;

import com.google.protobuf.StringValue;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Waits;
import io.grpc.BindableService;
import io.grpc.Context;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.util.concurrent.CompletionException;
import org.springframework.security.authentication.AuthenticationManager;
import org.springframework.security.core.AuthenticationException;

/** A gRPC service, whose methods are bound as generated code binds them. */
class Orders implements BindableService {
    private final Work work;
    private final AuthenticationManager manager;
    private final RateLimiter limiter;

    Orders(Work work, AuthenticationManager manager, RateLimiter limiter) {
        this.work = work;
        this.manager = manager;
        this.limiter = limiter;
    }

    static MethodDescriptor<StringValue, StringValue> method(String name) {
        MethodDescriptor.Marshaller<StringValue> text = ProtoUtils.marshaller(StringValue.getDefaultInstance());
        return MethodDescriptor.newBuilder(text, text)
                .setFullMethodName("shop.Orders/" + name)
                .setType(
                        name.endsWith("Stream")
                                ? MethodDescriptor.MethodType.SERVER_STREAMING
                                : MethodDescriptor.MethodType.UNARY)
                .build();
    }

    @Override
    public final ServerServiceDefinition bindService() {
        return ServerServiceDefinition.builder("shop.Orders")
                .addMethod(method("Echo"), ServerCalls.asyncUnaryCall(this::answer))
                .addMethod(method("Get"), ServerCalls.asyncUnaryCall(this::answer))
                .addMethod(method("Matched"), ServerCalls.asyncUnaryCall(this::answer))
                .addMethod(method("Annotated"), ServerCalls.asyncUnaryCall(this::annotated))
                .addMethod(method("MatchedStream"), ServerCalls.asyncServerStreamingCall(this::stream))
                .addMethod(method("AnnotatedStream"), ServerCalls.asyncServerStreamingCall(this::annotatedStream))
                .addMethod(method("Billed"), ServerCalls.asyncUnaryCall(this::billed))
                .addMethod(method("LogIn"), ServerCalls.asyncUnaryCall(this::logIn))
                .addMethod(method("Wrapped"), ServerCalls.asyncUnaryCall(this::wrapped))
                .build();
    }

    public void answer(StringValue request, StreamObserver<StringValue> answers) {
        if (request.getValue().startsWith("elsewhere")) {
            work.begin(request.getValue()).thenAccept(done -> answer(StringValue.of(""), answers));
            return;
        }
        switch (request.getValue()) {
            case "missing" -> answers.onError(Status.NOT_FOUND.asException());
            case "broken" -> throw new IllegalStateException("Broken");
            default -> {
                String result = work.run(request.getValue());
                if (result.endsWith("until cancelled")) {
                    Waits.until("the client has left", Context.current()::isCancelled);
                    throw new IllegalStateException("The client has left");
                }
                answers.onNext(StringValue.of(result));
                answers.onCompleted();
            }
        }
    }

    /** After "open" it returns, and leaves the stream open. */
    public void stream(StringValue request, StreamObserver<StringValue> answers) {
        answers.onNext(request);
        if (request.getValue().startsWith("open")) {
            work.finish(request.getValue());
        } else {
            answer(request, answers);
        }
    }

    @RateLimited("one-at-a-time")
    public void annotated(StringValue request, StreamObserver<StringValue> answers) {
        answer(request, answers);
    }

    @RateLimited("one-at-a-time")
    public void annotatedStream(StringValue request, StreamObserver<StringValue> answers) {
        stream(request, answers);
    }

    @RateLimited(value = "tokens", cost = "200", settle = "#error == null ? #request.value.length() : null")
    public void billed(StringValue request, StreamObserver<StringValue> answers) {
        answer(request, answers);
    }

    /** It takes "name password", and answers OK also if that is wrong. */
    public void logIn(StringValue request, StreamObserver<StringValue> answers) {
        String[] words = request.getValue().split(" ", -1);
        try {
            answer(
                    StringValue.of(manager.authenticate(Users.login(words[0], words[1]))
                            .getName()),
                    answers);
        } catch (AuthenticationException wrong) {
            answer(StringValue.of("wrong"), answers);
        }
    }

    /** A refusal in the middle of a chain of causes. */
    public void wrapped(StringValue request, StreamObserver<StringValue> answers) {
        RateLimitExceededException refusal = new RateLimitExceededException(limiter.tryAcquire("closed", "all")) {
            private static final long serialVersionUID = 1L;

            @Override
            public synchronized Throwable getCause() {
                return new IOException("Below the refusal");
            }
        };
        throw new CompletionException(refusal);
    }
}
