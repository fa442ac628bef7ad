package dev.ratelimit.internal.webflux;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.LoginAttempt;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteIndex;
import java.util.List;
import java.util.Set;
import org.springframework.core.Ordered;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpMethod;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.web.cors.reactive.CorsUtils;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/**
 * The WebFlux entrance for rules with {@code match}, and the twin of the servlet stack's {@code RateLimitFilter}.
 *
 * <p>Two instances stand in the filter chain, one on each side of Spring Security. The first opens the request's
 * {@link ReactiveOrigin}, matches its path once, and applies the rules that need no login. The second applies the
 * others. {@link ReactiveOrigin#pass} fetches the key values that take time, and resumes the chain on the request's event
 * loop when the verdicts have come.
 *
 * <p>Nothing here may block. {@link WatchedRequest} must wrap the whole chain, because it puts the origin in the
 * Reactor context and reports completion, failure or cancellation to the account. A request that may be a login also
 * gets a {@link LoginShield}, so that hanging up doesn't make a guess free.
 *
 * @param contextKey the key of the origin in the Reactor context
 */
public record RateLimitWebFilter(FilterStage stage, ReactiveOrigins origins, String contextKey)
        implements WebFilter, Ordered {
    private static final int SECURITY_ORDER = -100;

    @Override
    public int getOrder() {
        return SECURITY_ORDER + (stage == FilterStage.BEFORE_SECURITY ? -1 : 1);
    }

    /** WebFlux calls this on every request, so it returns a constant. */
    @Override
    public String toString() {
        return "RateLimitWebFilter";
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        return Mono.deferContextual(context -> stage == FilterStage.BEFORE_SECURITY
                ? open(exchange, chain, context)
                : passedSecurity(exchange, chain, origins.advance(stage, exchange, context)));
    }

    private Mono<Void> passedSecurity(ServerWebExchange exchange, WebFilterChain chain, ReactiveOrigin origin) {
        return origin.credentials() != LoginAttempt.Credentials.IN_THE_HEADER
                ? pass(exchange, chain, origin)
                : ReactiveLogins.of(exchange)
                        .filter(login -> login.name() != null)
                        .doOnNext(login -> origin.loggedIn())
                        .then(Mono.defer(() -> pass(exchange, chain, origin)));
    }

    private Mono<Void> open(ServerWebExchange given, WebFilterChain chain, ContextView context) {
        ServerHttpRequest request = given.getRequest();
        boolean replays = ReplayedFormExchange.fits(request) && origins.rules().readsParameters();
        ServerWebExchange exchange = replays ? new ReplayedFormExchange(given) : given;
        ReactiveOrigin origin = origins.open(exchange, context, true);
        boolean isPreflight = CorsUtils.isPreFlightRequest(request);
        if (!isPreflight || carriesCredentials(request)) {
            origin.route(origins.rules().index().routingOf(ReactivePath.of(request)), isPreflight);
        }
        Mono<Void> answered = pass(exchange, chain, origin).onErrorResume(failure -> {
            origin.threw(failure, Failures.statusOf(failure));
            RateLimitExceededException refusal = Failures.refusalIn(failure);
            return refusal == null || exchange.getResponse().isCommitted()
                    ? Mono.error(failure)
                    : origins.refusals().write(exchange, origin, refusal.getDecision());
        });
        Mono<Void> watched = WatchedRequest.of(answered, origin, contextKey);
        for (RouteIndex.Match match : origin.due(stage)) {
            if (match.rule().countsRejections()) {
                return LoginShield.around(watched, origin, origin.awaitLogin());
            }
        }
        // Any POST may reach an annotated login handler, which no filter rule would reveal.
        return request.getMethod().equals(HttpMethod.POST) && origins.rules().readsLoginNames()
                ? LoginShield.around(watched, origin, origin.awaitLogin())
                : watched;
    }

    private Mono<Void> pass(ServerWebExchange exchange, WebFilterChain chain, ReactiveOrigin origin) {
        List<RouteIndex.Match> due = origins.rules().due(origin, stage);
        if (due.isEmpty()) {
            return chain.filter(exchange);
        }
        return origin.pass(stage, due, entry -> {
            boolean watches = stage == FilterStage.BEFORE_SECURITY && entry.countsOutcome();
            return watches ? ReactiveLogins.watch(exchange, origin, chain) : chain.filter(exchange);
        });
    }

    private static boolean carriesCredentials(ServerHttpRequest request) {
        HttpHeaders headers = request.getHeaders();
        Set<String> names = HeaderLines.copy(headers).keySet();
        return Preflights.carriesCredentials(names, request.getURI().getRawQuery(), headers.getContentLength());
    }
}
