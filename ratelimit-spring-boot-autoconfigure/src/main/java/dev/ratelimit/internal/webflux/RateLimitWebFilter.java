package dev.ratelimit.internal.webflux;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Preflights;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.http.Routing;
import dev.ratelimit.internal.origin.Origins;
import java.util.concurrent.CompletableFuture;
import org.springframework.core.Ordered;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.http.server.reactive.ServerHttpResponse;
import org.springframework.web.cors.reactive.CorsUtils;
import org.springframework.web.server.ServerWebExchange;
import org.springframework.web.server.WebFilter;
import org.springframework.web.server.WebFilterChain;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/** The entrance for rules with {@code match}. One instance stands on each side of Spring Security. */
@SuppressWarnings("FutureReturnValueIgnored") // Nobody waits for what a finished request gives back.
public final class RateLimitWebFilter implements WebFilter, Ordered {
    private static final int SECURITY_ORDER = -100;

    private final Account.Stage stage;
    private final RouteRules rules;
    private final ReactiveRules entrance;
    private final ReactiveOrigins requests;
    private final ReactiveRefusals refusals;
    private final String originKey;

    public RateLimitWebFilter(
            Account.Stage stage,
            RouteRules rules,
            ReactiveRules entrance,
            ReactiveOrigins requests,
            ReactiveRefusals refusals,
            Origins origins) {
        this.stage = stage;
        this.rules = rules;
        this.entrance = entrance;
        this.requests = requests;
        this.refusals = refusals;
        this.originKey = origins.key();
    }

    private boolean isFirst() {
        return stage == Account.Stage.BEFORE_SECURITY;
    }

    @Override
    public int getOrder() {
        return SECURITY_ORDER + (isFirst() ? -1 : 1);
    }

    @Override
    public Mono<Void> filter(ServerWebExchange exchange, WebFilterChain chain) {
        return Mono.deferContextual(context -> isFirst()
                ? open(exchange, chain, context)
                : pass(exchange, chain, requests.advance(exchange, context)));
    }

    private Mono<Void> open(ServerWebExchange given, WebFilterChain chain, ContextView context) {
        ServerWebExchange exchange = ReplayedFormExchange.fits(given.getRequest()) && rules.readsParameters()
                ? new ReplayedFormExchange(given)
                : given;
        ServerHttpResponse response = exchange.getResponse();
        ReactiveOrigin origin = requests.open(exchange, context, true);
        route(exchange.getRequest(), origin);
        response.beforeCommit(() -> {
            refusals.showQuotas(exchange, origin);
            return Mono.empty();
        });
        Account account = origin.account();
        return pass(exchange, chain, origin)
                .onErrorResume(failure -> {
                    if (!Failures.isHangUp(failure, response.isCommitted())) {
                        origin.markFailed(Failures.statusOf(failure));
                    }
                    RateLimitExceededException refusal = Failures.refusalIn(failure);
                    return refusal == null || response.isCommitted()
                            ? Mono.error(failure)
                            : refusals.write(exchange, origin, refusal.getDecision());
                })
                .doOnTerminate(() -> {
                    keepSlotsIfUpgraded(exchange, origin);
                    account.ended(origin.outcome(response));
                })
                .doOnCancel(() -> account.ended(response.isCommitted() ? origin.outcome(response) : Outcome.CUT_SHORT))
                .contextWrite(downstream -> downstream.put(originKey, new Origins.Handover(origin, origin)));
    }

    private static void keepSlotsIfUpgraded(ServerWebExchange exchange, ReactiveOrigin origin) {
        CompletableFuture<?> closed = exchange.getRequest().getHeaders().getUpgrade() == null
                ? null
                : origin.arrival().upgradedUntil();
        Entry connection = closed == null ? null : origin.account().upgraded();
        if (closed != null && connection != null) {
            closed.whenComplete((done, failure) -> connection.freeSlots());
        }
    }

    private Mono<Void> pass(ServerWebExchange exchange, WebFilterChain chain, ReactiveOrigin origin) {
        Routing routing = origin.routing();
        return routing == null
                ? chain.filter(exchange)
                : entrance.pass(
                        stage,
                        routing.matches(),
                        exchange,
                        origin,
                        countsOutcome -> countsOutcome && isFirst()
                                ? ReactiveLogins.watch(exchange, origin, () -> chain.filter(exchange))
                                : chain.filter(exchange));
    }

    private void route(ServerHttpRequest request, ReactiveOrigin origin) {
        if (CorsUtils.isPreFlightRequest(request)) {
            HttpHeaders headers = request.getHeaders();
            boolean hasBody = headers.getContentLength() > 0 || headers.getFirst(HttpHeaders.TRANSFER_ENCODING) != null;
            if (!Preflights.carriesCredentials(
                    HeaderLines.copy(headers).keySet(), request.getURI().getRawQuery(), hasBody)) {
                return;
            }
            origin.account().provesNothing();
        }
        origin.route(new Routing(
                rules.index(), request.getMethod().name(), request.getPath().value(), ReactivePaths.of(request)));
    }
}
