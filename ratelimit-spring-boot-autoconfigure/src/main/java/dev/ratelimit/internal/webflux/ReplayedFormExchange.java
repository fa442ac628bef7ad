package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.FormFields;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import org.springframework.core.io.buffer.DataBuffer;
import org.springframework.core.io.buffer.DataBufferLimitException;
import org.springframework.core.io.buffer.DataBufferUtils;
import org.springframework.http.HttpHeaders;
import org.springframework.http.MediaType;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpRequestDecorator;
import org.springframework.util.CollectionUtils;
import org.springframework.util.MultiValueMap;
import org.springframework.util.StringUtils;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.ServerWebExchangeDecorator;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A form that a key or a condition may be read from. WebFlux gives either the fields or the bytes, and this gives both. */
final class ReplayedFormExchange extends ServerWebExchangeDecorator {
    private final Mono<byte[]> bytes;
    private final ServerHttpRequest request;
    private volatile boolean buffered;

    ReplayedFormExchange(ServerWebExchange exchange) {
        super(exchange);
        this.bytes = Mono.defer(() -> DataBufferUtils.join(exchange.getRequest().getBody(), FormFields.MAX_FORM_BYTES))
                .map(ReplayedFormExchange::drain)
                .onErrorMap(DataBufferLimitException.class, exceeded -> FormFields.tooLong())
                .cache();
        this.request = new ServerHttpRequestDecorator(exchange.getRequest()) {
            @Override
            public Flux<DataBuffer> getBody() {
                // A chunked form may be of any length, so it streams unless someone has asked for its fields.
                return buffered || getHeaders().getContentLength() >= 0
                        ? bytes.map(exchange.getResponse().bufferFactory()::wrap)
                                .flux()
                        : super.getBody();
            }
        };
    }

    static boolean fits(ServerHttpRequest request) {
        return StringUtils.startsWithIgnoreCase(
                        request.getHeaders().getFirst(HttpHeaders.CONTENT_TYPE),
                        MediaType.APPLICATION_FORM_URLENCODED_VALUE)
                && request.getHeaders().getContentLength() <= FormFields.MAX_FORM_BYTES;
    }

    private static byte[] drain(DataBuffer buffer) {
        byte[] content = new byte[buffer.readableByteCount()];
        buffer.read(content);
        DataBufferUtils.release(buffer);
        return content;
    }

    @Override
    public ServerHttpRequest getRequest() {
        return request;
    }

    /** If an earlier filter had WebFlux read the form, the bytes are gone and WebFlux has the fields. */
    @Override
    public Mono<MultiValueMap<String, String>> getFormData() {
        buffered = true;
        return bytes.map(content ->
                        CollectionUtils.toMultiValueMap(FormFields.of(new String(content, charset()), charset())))
                .onErrorComplete(IllegalStateException.class)
                .switchIfEmpty(super.getFormData());
    }

    private Charset charset() {
        MediaType type = request.getHeaders().getContentType();
        return type == null || type.getCharset() == null ? StandardCharsets.UTF_8 : type.getCharset();
    }
}
