package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.Admissions;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.origin.LoopBursts;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Claim;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;

/** Puts a WebFlux request to the rules that it has matched, or that its gateway route names. */
public final class ReactiveRules {
    private final RouteRules rules;
    private final ReactiveOrigins origins;
    private final ReactiveRefusals refusals;

    public ReactiveRules(RouteRules rules, ReactiveOrigins origins, ReactiveRefusals refusals) {
        this.rules = rules;
        this.origins = origins;
        this.refusals = refusals;
    }

    /** Goes on to {@code next} if the rules of this stage allow it, telling it whether they count the outcome. */
    <T> Mono<T> pass(
            Account.Stage stage,
            List<RouteIndex.Match> matches,
            ServerWebExchange exchange,
            ReactiveOrigin origin,
            Function<Boolean, Mono<T>> next) {
        List<RouteIndex.Match> due = new ArrayList<>(matches);
        due.removeIf(match -> !RouteRules.isDue(match, stage));
        return due.isEmpty()
                ? next.apply(false)
                : enter(
                        stage,
                        () -> rules.sourcesOf(due),
                        () -> rules.claims(due, stage, origin.caller()),
                        exchange,
                        origin,
                        next);
    }

    public Mono<Void> passOnRoute(ActiveRule rule, ServerWebExchange exchange, Supplier<Mono<Void>> next) {
        return Mono.deferContextual(context -> {
            ReactiveOrigin origin = origins.advance(exchange, context);
            return enter(
                    Account.Stage.ON_GATEWAY_ROUTE,
                    () -> rules.sourcesOf(rule.rule()),
                    () -> rules.claims(rule, origin.caller()),
                    exchange,
                    origin,
                    counts -> next.get());
        });
    }

    private <T> Mono<T> enter(
            Account.Stage stage,
            Supplier<Collection<KeySource>> sources,
            Supplier<List<Claim>> claims,
            ServerWebExchange exchange,
            ReactiveOrigin origin,
            Function<Boolean, Mono<T>> next) {
        return Admissions.of(
                        EventLoops.read(
                                origin,
                                sources,
                                rules.mayBlock(),
                                () -> LoopBursts.gather(
                                        origin.arrival().afterReading(),
                                        () -> origin.account().enter(stage, claims.get()))),
                        origin)
                .flatMap(entry -> entry.isAllowed()
                        ? next.apply(entry.countsOutcome())
                        : refusals.write(exchange, origin, entry).then(Mono.empty()));
    }
}
