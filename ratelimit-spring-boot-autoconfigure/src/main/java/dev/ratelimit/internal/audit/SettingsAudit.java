package dev.ratelimit.internal.audit;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.host.ApplicationRedis;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.ForwardedHeader;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.protocol.ProtocolRules;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.PropertyNames;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.store.StoreStatus;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.context.ApplicationContext;

/** Warns at start-up, and after each reload, of what is configured and can't have its effect in this application. */
public record SettingsAudit(Settings settings, Rulebook rulebook, StoreStatus status, ApplicationContext context)
        implements SmartInitializingSingleton {
    private static final int MAX_OF_RULES = 50;
    private static final Set<String> BOOTS_STATUSES = Set.of("UP", "DOWN", "OUTOFSERVICE", "UNKNOWN");

    @Override
    public void afterSingletonsInstantiated() {
        List<String> fixed = new ArrayList<>();
        store(fixed);
        proxies(fixed);
        beans(fixed);
        health(fixed);
        rulebook.watchRules(rules -> {
            List<String> all = new ArrayList<>(fixed);
            unused(rules.values(), all);

            rules.values().stream()
                    .flatMap(rule -> RuleAudit.of(rule).stream())
                    .limit(MAX_OF_RULES)
                    .forEach(all::add);
            rulebook.warnings().replace("the settings", all);
        });
    }

    private boolean hasBean(String type) {
        return Host.hasBean(context, type);
    }

    private static void noteIf(boolean holds, List<String> found, String text) {
        if (holds) {
            found.add(text);
        }
    }

    private void store(List<String> found) {
        Set<String> stores = status.degradedByStore().keySet();
        noteIf(
                !stores.contains("postgres")
                        && ApplicationRedis.isSet("ratelimit.postgres", context.getEnvironment())
                        && settings.typed().store() != RateLimitProperties.StoreChoice.MEMORY,
                found,
                "ratelimit.postgres: No rule keeps its counts in PostgreSQL, so these settings have no effect. Set ratelimit.store=postgres, or store: postgres on a rule.");
        if (stores.contains("redis")) {
            return;
        }
        boolean isInMemory = !stores.contains("postgres");
        Integer instances = settings.instances();
        noteIf(
                isInMemory && instances != null && instances > 1,
                found,
                "ratelimit.instances: Counts are in memory, so each of the " + instances
                        + " nodes serves the whole limit."
                        + " Configure Redis or PostgreSQL to share it, or divide the limits yourself and remove this.");
        RateLimitProperties.Redis redis = settings.typed().redis();
        noteIf(
                Values.optional(redis.url()) != null,
                found,
                "ratelimit.redis.url: It is not used, since ratelimit.store is " + status.store()
                        + ". Remove one of the two.");
    }

    private void proxies(List<String> found) {
        noteIf(
                settings.trustedProxies().ranges().isEmpty()
                        && !settings.forwardedHeader().name().equalsIgnoreCase(ForwardedHeader.DEFAULT),
                found,
                "ratelimit.forwarded-header: No proxy is trusted, so it is never read, and all clients behind a proxy share"
                        + " its limits by address. Set ratelimit.trusted-proxies.");
        noteIf(
                settings.trustedProxies().hasEveryAddress(),
                found,
                "ratelimit.trusted-proxies: It trusts every address, so a client can name any address as its own."
                        + " List only your proxies.");
    }

    private void beans(List<String> found) {
        if (hasBean(RouteRules.class.getName())) {
            boolean reactive = context.containsBean(Host.WEBFLUX_BEAN);
            String right = reactive ? "ReactiveRejectionHandler" : "RejectionHandler";
            String wrong = reactive ? "RejectionHandler" : "ReactiveRejectionHandler";
            noteIf(
                    hasBean("dev.ratelimit.web." + wrong) && !hasBean("dev.ratelimit.web." + right),
                    found,
                    "The " + wrong + " bean is for the other web stack, and is never called. Make it a " + right + ".");
        }
    }

    private void health(List<String> found) {
        String typed = uniform(settings.typed().health().degradedStatus());
        List<String> order = Binder.get(context.getEnvironment())
                .bind("management.endpoint.health.status.order", Bindable.listOf(String.class))
                .orElseGet(List::of);
        noteIf(
                !BOOTS_STATUSES.contains(typed)
                        && order.stream().map(SettingsAudit::uniform).noneMatch(typed::equals),
                found,
                "ratelimit.health.degraded-status: Boot leaves a status that it doesn't know out of the application's health."
                        + " Add it to management.endpoint.health.status.order.");
    }

    private static String uniform(String status) {
        return PropertyNames.uniform(status).toUpperCase(Locale.ROOT);
    }

    private void unused(Collection<Rule> rules, List<String> found) {
        boolean servesHttp = Stream.of(
                        "jakarta.servlet.ServletContext", "org.springframework.http.server.reactive.HttpHandler")
                .anyMatch(this::hasBean);
        noteIf(
                servesHttp
                        && !hasBean(RouteRules.class.getName())
                        && rules.stream().anyMatch(rule -> !rule.httpMatch().isEmpty()),
                found,
                "ratelimit.rules: No rule's match applies, since neither Spring MVC nor WebFlux is here. Add one of them.");
        noteIf(
                !settings.zone().normalized().equals(ZoneOffset.UTC)
                        && rules.stream().noneMatch(rule -> rule.algorithm() == Algorithm.FIXED_WINDOW),
                found,
                "ratelimit.zone: No rule follows the calendar, so the time zone has no effect. Give algorithm: fixed-window to the rules whose days or months should begin at midnight, or remove it.");
        noteIf(
                !settings.typed().insight().enabled()
                        && ApplicationRedis.isSet("ratelimit.insight.keep", context.getEnvironment()),
                found,
                "ratelimit.insight.keep: Insight is off. Set ratelimit.insight.enabled=true, or remove it.");
        Map.of(
                        Route.GRPC,
                        "io.grpc.BindableService",
                        Route.STOMP,
                        "org.springframework.messaging.simp.SimpMessagingTemplate")
                .forEach(
                        (protocol, server) -> noteIf(
                                rules.stream()
                                                .flatMap(rule -> rule.match().stream())
                                                .anyMatch(route -> protocol.equals(route.method()))
                                        && !(hasBean(server) && hasBean(ProtocolRules.class.getName())),
                                found,
                                "ratelimit.rules: No match for " + protocol
                                        + " applies, since this application doesn't serve that protocol. Add its starter, or remove the match."));
        noteIf(
                Values.optional(settings.typed().graphql().rule()) != null
                        && !hasBean("org.springframework.graphql.execution.GraphQlSource"),
                found,
                "ratelimit.graphql.rule: Spring serves no GraphQL here. Add its starter and a schema, or remove this.");
        if (!hasBean(LimitResolver.class.getName()) && !hasBean(AnchorResolver.class.getName())) {
            rules.stream()
                    .filter(rule -> rule.plan() != null && !rule.readsPlan())
                    .limit(MAX_OF_RULES)
                    .forEach(rule ->
                            found.add(rule.about("plan") + "Nothing depends on the plan. Add plans, or remove it."));
        }
        boolean billsNothing = rules.stream().noneMatch(BilledRule::isBilled);
        noteIf(
                billsNothing && ApplicationRedis.isSet("ratelimit.billing", context.getEnvironment()),
                found,
                "ratelimit.billing: No rule is billed. Give billed: true to those that should be, or remove it.");
        noteIf(
                billsNothing && hasBean(AnchorResolver.class.getName()),
                found,
                "The AnchorResolver bean is never called, since no rule is billed. Give billed: true to those that should be.");
    }
}
