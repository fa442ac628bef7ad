package com.example.protocols;

import com.google.protobuf.StringValue;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.RateLimited;
import io.grpc.BindableService;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.protobuf.ProtoUtils;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.util.concurrent.Semaphore;
import org.springframework.context.annotation.Bean;
import org.springframework.grpc.server.exception.GrpcExceptionHandler;
import org.springframework.stereotype.Service;

/** It binds its methods as generated code does. */
@Service
public class OrderService implements BindableService {
    static final Semaphore HOLDS = new Semaphore(0);
    static final Semaphore GOES_ON = new Semaphore(0);

    static MethodDescriptor<StringValue, StringValue> method(String name) {
        MethodDescriptor.Marshaller<StringValue> text = ProtoUtils.marshaller(StringValue.getDefaultInstance());
        return MethodDescriptor.newBuilder(text, text)
                .setFullMethodName("shop.Orders/" + name)
                .setType(MethodDescriptor.MethodType.SERVER_STREAMING)
                .build();
    }

    @Override
    public final ServerServiceDefinition bindService() {
        return ServerServiceDefinition.builder("shop.Orders")
                .addMethod(method("Get"), ServerCalls.asyncServerStreamingCall(this::get))
                .addMethod(method("Poll"), ServerCalls.asyncServerStreamingCall(this::get))
                .addMethod(method("Find"), ServerCalls.asyncServerStreamingCall(this::get))
                .addMethod(method("Watch"), ServerCalls.asyncServerStreamingCall(this::watch))
                .addMethod(method("Hold"), ServerCalls.asyncServerStreamingCall(this::hold))
                .addMethod(method("Place"), ServerCalls.asyncServerStreamingCall(this::place))
                .addMethod(method("Follow"), ServerCalls.asyncServerStreamingCall(this::follow))
                .addMethod(method("Cancel"), ServerCalls.asyncServerStreamingCall(this::cancel))
                .build();
    }

    public void get(StringValue request, StreamObserver<StringValue> answers) {
        if (request.getValue().equals("missing")) {
            answers.onError(Status.NOT_FOUND.asException());
            return;
        }
        answers.onNext(request);
        answers.onCompleted();
    }

    public void watch(StringValue request, StreamObserver<StringValue> answers) {
        answers.onNext(request);
    }

    /** An open stream would leave an adaptive limit's pool, so this sends nothing until it is told to. */
    public void hold(StringValue request, StreamObserver<StringValue> answers) {
        HOLDS.release();
        GOES_ON.acquireUninterruptibly();
        get(request, answers);
    }

    @RateLimited("api")
    public void place(StringValue request, StreamObserver<StringValue> answers) {
        get(request, answers);
    }

    @RateLimited(limit = "1 concurrent")
    public void follow(StringValue request, StreamObserver<StringValue> answers) {
        answers.onNext(request);
    }

    @RateLimited("stuck")
    public void cancel(StringValue request, StreamObserver<StringValue> answers) {
        get(request, answers);
    }

    @Bean
    static GrpcExceptionHandler ownHandler() {
        return failure -> failure instanceof RateLimitExceededException refusal
                        && refusal.getDecision().getQuotas().get(0).getRule().equals("stuck")
                ? Status.ABORTED.asException()
                : null;
    }
}
