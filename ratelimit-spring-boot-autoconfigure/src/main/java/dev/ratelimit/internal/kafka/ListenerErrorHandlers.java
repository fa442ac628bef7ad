package dev.ratelimit.internal.kafka;

import dev.ratelimit.internal.aspect.Pacer;
import dev.ratelimit.internal.queue.Proxies;
import java.lang.reflect.AnnotatedElement;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.kafka.annotation.KafkaListenerAnnotationBeanPostProcessor.AnnotationEnhancer;
import org.springframework.kafka.listener.KafkaListenerErrorHandler;

/** Takes a refusal past the {@code errorHandler} that a {@code @KafkaListener} names, which might swallow it. */
public record ListenerErrorHandlers(BeanFactory beans) implements AnnotationEnhancer {
    public static final String BEAN = "rateLimitKafkaListenerErrorHandlers";

    @Override
    public Map<String, Object> apply(Map<String, Object> attributes, AnnotatedElement listener) {
        if (attributes.get("errorHandler") instanceof String text && !text.isBlank()) {
            boolean isSpel = text.startsWith("#{") && text.endsWith("}");
            String handler = isSpel ? text.substring(2, text.length() - 1) : "'" + text + "'";
            attributes.put("errorHandler", "#{@" + BEAN + ".guarded(" + handler + ")}");
        }
        return attributes;
    }

    /** The expression above calls this, with a handler or its name. */
    public @Nullable Object guarded(@Nullable Object named) {
        Object handler = named instanceof String name && !name.isBlank() ? beans.getBean(name) : named;
        return !(handler instanceof KafkaListenerErrorHandler)
                ? handler
                : Proxies.around(KafkaListenerErrorHandler.class, handler, call -> {
                    if (call.getArguments()[1] instanceof Exception failure && Pacer.refusalIn(failure) != null) {
                        throw failure;
                    }
                    return call.proceed();
                });
    }
}
