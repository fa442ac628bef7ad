package dev.ratelimit.bench;

import dev.ratelimit.bench.Entrances.Case;
import dev.ratelimit.client.RateLimitExchangeFilter;
import dev.ratelimit.client.RateLimitInterceptor;
import dev.ratelimit.testing.Node;
import java.io.InputStream;
import java.util.List;
import java.util.function.IntConsumer;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.HttpStatusCode;
import org.springframework.http.client.ClientHttpRequestInterceptor;
import org.springframework.http.client.ClientHttpResponse;
import org.springframework.web.client.RestClient;
import org.springframework.web.reactive.function.client.ClientResponse;
import org.springframework.web.reactive.function.client.ExchangeFilterFunction;
import org.springframework.web.reactive.function.client.WebClient;
import reactor.core.publisher.Mono;

/** Outgoing calls, for {@link Entrances}. Each is answered in place, and never sent. */
final class ClientCalls {
    private static final String URL = "http://127.0.0.1/partner";

    private record Ok(HttpHeaders getHeaders) implements ClientHttpResponse {
        @Override
        public HttpStatusCode getStatusCode() {
            return HttpStatus.OK;
        }

        @Override
        public String getStatusText() {
            return "OK";
        }

        @Override
        public InputStream getBody() {
            return InputStream.nullInputStream();
        }

        @Override
        public void close() {}
    }

    private ClientCalls() {}

    static List<Case> of(Node node) {
        return List.of(
                new Case(
                        "RestClient",
                        blocking(List.of()),
                        blocking(List.of(new RateLimitInterceptor(node.limiter(), "r")))),
                new Case(
                        "WebClient",
                        reactive(List.of()),
                        reactive(List.of(new RateLimitExchangeFilter(node.limiter(), "r")))));
    }

    private static IntConsumer blocking(List<ClientHttpRequestInterceptor> limiter) {
        RestClient client = RestClient.builder()
                .requestInterceptors(all -> all.addAll(limiter))
                .requestInterceptor((request, body, next) -> new Ok(new HttpHeaders()))
                .build();
        return key -> client.get().uri(URL).retrieve().toBodilessEntity();
    }

    private static IntConsumer reactive(List<ExchangeFilterFunction> limiter) {
        ClientResponse ok = ClientResponse.create(HttpStatus.OK).build();
        WebClient client = WebClient.builder()
                .filters(all -> all.addAll(limiter))
                .exchangeFunction(request -> Mono.just(ok))
                .build();
        return key -> client.get().uri(URL).retrieve().toBodilessEntity().block();
    }
}
