package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.Admissions;
import dev.ratelimit.internal.origin.EventLoopGrouping;
import dev.ratelimit.internal.rulebook.ActiveRule;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.http.HttpStatus;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Applies to a WebFlux request the rules that it has matched, or that its gateway route names. */
public record ReactiveRules(RouteRules rules, ReactiveOrigins origins, ReactiveRefusals refusals) {
    /** Goes on to {@code next} if the rules allow it, and otherwise writes the refusal. */
    <T> Mono<T> pass(
            FilterStage stage, List<RouteIndex.Match> due, ReactiveOrigin origin, Function<Entry, Mono<T>> next) {
        return enter(stage, due, origin).flatMap(entry -> {
            if (!entry.isAllowed()) {
                return refusals.write(origin.exchange(), origin, entry);
            }
            origin.admitted(entry);
            return next.apply(entry);
        });
    }

    public Mono<Void> passOnRoute(ActiveRule rule, ServerWebExchange exchange, Supplier<Mono<Void>> next) {
        return Mono.deferContextual(context -> {
            ReactiveOrigin origin = origins.advance(FilterStage.ON_GATEWAY_ROUTE, exchange, context);
            return enter(FilterStage.ON_GATEWAY_ROUTE, RouteIndex.Match.ofRoute(rule.rule()), origin)
                    .flatMap(entry -> {
                        if (!entry.isAllowed() || origin.routeRefusal != null) {
                            HttpStatus status = entry.isAllowed() ? HttpStatus.OK : ProblemBody.statusOf(entry);
                            exchange.getResponse().setStatusCode(status);
                        }
                        origin.routeRefusal = entry.isAllowed() ? null : entry;
                        if (!entry.isAllowed()) {
                            return Mono.empty();
                        }
                        origin.admitted(entry);
                        return next.get();
                    });
        });
    }

    private Mono<Entry> enter(FilterStage stage, List<RouteIndex.Match> due, ReactiveOrigin origin) {
        origin.showQuotas();
        Account account = origin.account();
        // The client may leave while a key is being fetched, and then nothing must be charged.
        Supplier<Entry> entering =
                () -> account.enter(stage, account.hasEnded() ? List.of() : rules.claims(due, origin));
        Supplier<Entry> grouped = () -> EventLoopGrouping.gather(origin.arrival.afterReading(), entering);
        return Admissions.of(origin, () -> rules.sourcesOf(due), rules.mayBlock(due), grouped);
    }
}
