package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.caller.AuthenticatedUser;
import dev.ratelimit.internal.caller.Principals;
import java.security.Principal;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;
import org.springframework.security.web.server.SecurityWebFilterChain;
import org.springframework.util.ClassUtils;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** What the filter needs from Spring Security, which may be absent. */
final class ReactiveLogins {
    static final boolean WEB_SECURITY = ClassUtils.isPresent(
            "org.springframework.security.web.server.SecurityWebFilterChain", ReactiveLogins.class.getClassLoader());

    private static final String LOGIN_IN_SESSION = "SPRING_SECURITY_CONTEXT";

    private ReactiveLogins() {}

    static Mono<AuthenticatedUser> of(ServerWebExchange exchange) {
        Mono<Principal> principal = exchange.getPrincipal();
        return (Principals.SECURITY ? Security.authentication().switchIfEmpty(principal) : principal)
                .map(Principals::loginOf);
    }

    /**
     * Guesses from the response whether a form login failed. This is for an authentication manager that is no bean, and
     * so reports nothing to the limiter. Spring Security answers both a wrong and a right password with a redirect. So
     * a redirect counts as a failure unless it brought a new login or a cookie, or belongs to a logout.
     */
    @SuppressWarnings("ReferenceEquality") // Logging in again gives an equal context.
    static Mono<Void> watch(ServerWebExchange exchange, ReactiveOrigin origin, WebFilterChain chain) {
        if (!WEB_SECURITY || !exchange.getRequest().getMethod().equals(HttpMethod.POST)) {
            return chain.filter(exchange);
        }
        return exchange.getSession().flatMap(session -> {
            Object before = session.getAttribute(LOGIN_IN_SESSION);
            origin.watchLogin(() -> {
                ServerHttpResponse response = exchange.getResponse();
                String location = response.getHeaders().getFirst(HttpHeaders.LOCATION);
                return location != null
                        && !origin.hasPassedSecurity()
                        && !location.endsWith("logout")
                        && before == session.getAttribute(LOGIN_IN_SESSION)
                        && (response.getCookies().isEmpty() || location.contains("error"));
            });
            return chain.filter(exchange);
        });
    }

    static Flux<WebFilter> filtersFor(ServerWebExchange exchange, BeanFactory beans) {
        return WEB_SECURITY ? Chains.filtersFor(exchange, beans) : Flux.empty();
    }

    private static final class Security {
        static Mono<Principal> authentication() {
            return ReactiveSecurityContextHolder.getContext().mapNotNull(context -> context.getAuthentication());
        }
    }

    private static final class Chains {
        static Flux<WebFilter> filtersFor(ServerWebExchange exchange, BeanFactory beans) {
            return Flux.fromStream(
                            beans.getBeanProvider(SecurityWebFilterChain.class).orderedStream())
                    .filterWhen(chain -> chain.matches(exchange))
                    .next()
                    .flatMapMany(SecurityWebFilterChain::getWebFilters);
        }
    }
}
