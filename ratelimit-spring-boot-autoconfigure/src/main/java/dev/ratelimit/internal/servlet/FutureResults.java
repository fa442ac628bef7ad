package dev.ratelimit.internal.servlet;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.aspect.RunningFutures;
import dev.ratelimit.internal.origin.Origin;
import java.util.List;
import java.util.concurrent.CompletionStage;
import org.jspecify.annotations.Nullable;
import org.springframework.core.MethodParameter;
import org.springframework.http.ResponseEntity;
import org.springframework.web.context.request.NativeWebRequest;
import org.springframework.web.method.support.AsyncHandlerMethodReturnValueHandler;
import org.springframework.web.method.support.HandlerMethodReturnValueHandler;
import org.springframework.web.method.support.HandlerMethodReturnValueHandlerComposite;
import org.springframework.web.method.support.ModelAndViewContainer;
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter;

/**
 * Wraps a handler's future so that the request's slots last until it completes. Spring MVC asks an asynchronous return
 * value handler before its own, so this one sees the future first.
 */
record FutureResults(ServletOrigins requests) implements AsyncHandlerMethodReturnValueHandler {

    @Override
    public boolean isAsyncReturnValue(@Nullable Object result, MethodParameter type) {
        Origin origin = RunningFutures.in(result) == null ? null : requests.current();
        return origin != null && origin.account().holdsSlots();
    }

    @Override
    public boolean supportsReturnType(MethodParameter type) {
        return CompletionStage.class.isAssignableFrom(type.getParameterType())
                || ResponseEntity.class.isAssignableFrom(type.getParameterType());
    }

    @Override
    public void handleReturnValue(
            @Nullable Object result, MethodParameter type, ModelAndViewContainer model, NativeWebRequest request)
            throws Exception {
        List<HandlerMethodReturnValueHandler> all = requests.beans()
                .getBean("requestMappingHandlerAdapter", RequestMappingHandlerAdapter.class)
                .getReturnValueHandlers();
        Object wrapper = RunningFutures.keepingSlots(
                requireNonNull(result), requireNonNull(requests.current()).account());
        new HandlerMethodReturnValueHandlerComposite()
                .addHandlers(requireNonNull(all).stream()
                        .filter(handler -> !(handler instanceof FutureResults))
                        .toList())
                .handleReturnValue(wrapper, type, model, request);
    }
}
