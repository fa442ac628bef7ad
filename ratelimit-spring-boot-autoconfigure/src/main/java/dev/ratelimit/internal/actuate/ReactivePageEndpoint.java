package dev.ratelimit.internal.actuate;

import java.util.Map;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.boot.actuate.endpoint.web.annotation.WebEndpoint;
import org.springframework.security.web.server.csrf.CsrfToken;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

@WebEndpoint(id = PageEndpoint.ID, defaultAccess = Access.READ_ONLY)
public final class ReactivePageEndpoint extends PageEndpoint {

    public ReactivePageEndpoint(BeanFactory beans, PageViews views) {
        super(beans, views);
    }

    /** Spring Security puts the exchange in the context. */
    @ReadOperation
    public Mono<WebEndpointResponse<Map<String, Object>>> session(@Selector String what) {
        return Mono.deferContextual(
                        context -> Mono.justOrEmpty(context.<ServerWebExchange>getOrEmpty(ServerWebExchange.class)))
                .flatMap(exchange -> exchange.<Mono<?>>getAttributeOrDefault(Security.TOKEN, Mono.empty()))
                .map(Security::headerOf)
                .defaultIfEmpty(Map.of())
                .map(csrf -> session(what, csrf));
    }

    /** Its types are loaded only if there is a token. */
    private static final class Security {
        static final String TOKEN = "org.springframework.security.web.server.csrf.CsrfToken";

        static Map<String, String> headerOf(Object token) {
            return Map.of(((CsrfToken) token).getHeaderName(), ((CsrfToken) token).getToken());
        }
    }
}
