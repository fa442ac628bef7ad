package dev.ratelimit.internal.http;

import java.lang.reflect.Method;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ConcurrentReferenceHashMap;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.method.HandlerMethod;

/** Recognises handlers of server-sent events. Such a response may be open for minutes before its first byte is sent. */
public final class EventStreams {
    // By name, because each web stack has only some of these types.
    private static final Pattern TYPES = Pattern.compile("\\b(SseEmitter|ResponseBodyEmitter|ServerSentEvent)\\b");
    // It has one entry for each of the application's handlers, at most.
    private static final Map<Method, Boolean> BY_METHOD = new ConcurrentReferenceHashMap<>();

    private EventStreams() {}

    public static boolean areReturnedBy(@Nullable Object handler) {
        return handler instanceof HandlerMethod method
                && BY_METHOD.computeIfAbsent(method.getMethod(), EventStreams::declares);
    }

    private static boolean declares(Method method) {
        RequestMapping mapping = AnnotatedElementUtils.findMergedAnnotation(method, RequestMapping.class);
        return TYPES.matcher(method.getGenericReturnType().getTypeName()).find()
                || (mapping != null
                        && Stream.of(mapping.produces()).anyMatch(type -> type.startsWith("text/event-stream")));
    }
}
