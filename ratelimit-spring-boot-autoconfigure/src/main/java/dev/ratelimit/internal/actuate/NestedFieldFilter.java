package dev.ratelimit.internal.actuate;

import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferLimitException;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpMethod;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Sets a {@link NestedField} aside under WebFlux. The body is read only when the endpoint asks for it. */
public record NestedFieldFilter(NestedField field) implements WebFilter {

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        ServerHttpRequest request = exchange.getRequest();
        if (!HttpMethod.POST.equals(request.getMethod())
                || !isAtEndpoint(request.getPath().pathWithinApplication().value())) {
            return chain.filter(exchange);
        }
        String token = NestedField.newToken();
        ServerHttpRequest flat = new ServerHttpRequestDecorator(request) {
            @Override
            public Flux<DataBuffer> getBody() {
                return DataBufferUtils.join(super.getBody(), NestedField.MAX_BODY_BYTES)
                        .onErrorMap(DataBufferLimitException.class, e -> NestedField.tooLarge())
                        .map(whole ->
                                exchange.getResponse().bufferFactory().wrap(field.setAside(bytesOf(whole), token)))
                        .flux();
            }
        };
        return chain.filter(exchange.mutate().request(flat).build()).doFinally(signal -> field.drop(token));
    }

    private boolean isAtEndpoint(String path) {
        return field.path()
                .filter(own -> path.equals(own) || path.startsWith(own + "/"))
                .isPresent();
    }

    private static byte[] bytesOf(DataBuffer buffer) {
        byte[] bytes = new byte[buffer.readableByteCount()];
        buffer.read(bytes);
        DataBufferUtils.release(buffer);
        return bytes;
    }
}
