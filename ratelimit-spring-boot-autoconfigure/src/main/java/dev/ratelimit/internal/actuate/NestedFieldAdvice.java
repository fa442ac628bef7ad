package dev.ratelimit.internal.actuate;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Type;
import org.springframework.core.MethodParameter;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpInputMessage;
import org.springframework.http.converter.HttpMessageConverter;
import org.springframework.web.bind.annotation.ControllerAdvice;
import org.springframework.web.context.request.RequestAttributes;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.servlet.mvc.method.annotation.RequestBodyAdviceAdapter;
import org.springframework.web.servlet.support.ServletUriComponentsBuilder;

/** Sets a {@link NestedField} aside under Spring MVC. Unlike a filter, an advice also reaches a management port. */
@ControllerAdvice
public final class NestedFieldAdvice extends RequestBodyAdviceAdapter {

    private final NestedField field;

    public NestedFieldAdvice(NestedField field) {
        this.field = field;
    }

    @Override
    public boolean supports(
            MethodParameter parameter, Type target, Class<? extends HttpMessageConverter<?>> converter) {
        return parameter.getContainingClass().getName().startsWith("org.springframework.boot.")
                && RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes
                && field.path()
                        .filter(ServletUriComponentsBuilder.fromCurrentRequestUri()
                                .build()
                                .toUriString()::contains)
                        .isPresent();
    }

    @Override
    public HttpInputMessage beforeBodyRead(
            HttpInputMessage message,
            MethodParameter parameter,
            Type target,
            Class<? extends HttpMessageConverter<?>> converter)
            throws IOException {
        byte[] whole = message.getBody().readNBytes(NestedField.MAX_BODY_BYTES + 1);
        if (whole.length > NestedField.MAX_BODY_BYTES) {
            throw NestedField.tooLarge();
        }
        String token = NestedField.newToken();
        RequestContextHolder.currentRequestAttributes()
                .registerDestructionCallback(token, () -> field.drop(token), RequestAttributes.SCOPE_REQUEST);
        InputStream body = new ByteArrayInputStream(field.setAside(whole, token));
        return new HttpInputMessage() {
            @Override
            public InputStream getBody() {
                return body;
            }

            @Override
            public HttpHeaders getHeaders() {
                return message.getHeaders();
            }
        };
    }
}
