package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.FormFields;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.springframework.http.HttpMethod;
import org.springframework.http.codec.multipart.FormFieldPart;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.util.LinkedMultiValueMap;
import org.springframework.util.MultiValueMap;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** Reads a parameter from the query or the form. */
final class RequestFields {

    private RequestFields() {}

    /**
     * The parameter's value in the query or the form. The limiter can't know which of the two the application reads. So
     * if they disagree there is no value, because a made-up value in the other place would bring a fresh allowance.
     */
    static Mono<String> valueOf(ServerWebExchange exchange, String name) {
        ServerHttpRequest request = exchange.getRequest();
        List<String> inQuery = FormFields.of(request.getURI().getRawQuery(), StandardCharsets.UTF_8)
                .get(name);
        Mono<String> inForm = !request.getMethod().equals(HttpMethod.POST)
                ? Mono.empty()
                : exchange.getFormData()
                        .mapNotNull(form -> form.getFirst(name))
                        .switchIfEmpty(exchange.getMultipartData()
                                .mapNotNull(parts ->
                                        parts.getFirst(name) instanceof FormFieldPart field ? field.value() : null))
                        .onErrorComplete();
        return inQuery == null ? inForm : inForm.defaultIfEmpty(inQuery.get(0)).filter(inQuery.get(0)::equals);
    }

    /** Every value that a handler might be given for the parameter, with any method. Empty if the request can't be read. */
    static Mono<List<String>> everyValueOf(ServerWebExchange exchange, String name) {
        return Mono.zip(exchange.getFormData(), exchange.getMultipartData())
                .mapNotNull(body -> {
                    MultiValueMap<String, String> fields = new LinkedMultiValueMap<>();
                    fields.addAll(exchange.getRequest().getQueryParams());
                    fields.addAll(body.getT1());
                    body.getT2()
                            .forEach((field, parts) -> parts.stream()
                                    .filter(FormFieldPart.class::isInstance)
                                    .forEach(part -> fields.add(field, ((FormFieldPart) part).value())));
                    return FormFields.boundTo(name, fields);
                })
                .onErrorComplete();
    }

    /** Its first value in the form, and its first in the query. A multipart body is left unread, as Spring Security leaves it. */
    static Mono<List<String>> valuesOf(ServerWebExchange exchange, String name) {
        List<String> inQuery = FormFields.of(exchange.getRequest().getURI().getRawQuery(), StandardCharsets.UTF_8)
                .getOrDefault(name, List.of());
        return exchange.getFormData()
                .mapNotNull(form -> form.getFirst(name))
                .onErrorComplete()
                .concatWith(Flux.fromStream(inQuery.stream().limit(1)))
                .collectList();
    }
}
