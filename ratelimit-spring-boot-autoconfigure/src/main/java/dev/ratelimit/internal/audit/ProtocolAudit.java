package dev.ratelimit.internal.audit;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.PlanSource;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.Settings;
import java.util.Collection;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import reactor.core.publisher.Hooks;

/** Stops the start-up where a rule would pass calls of another protocol uncounted, or count them for the wrong caller. */
public record ProtocolAudit(
        Rulebook rulebook, LimitedMethods methods, Settings settings, KeyBeans keyBeans, ApplicationContext context)
        implements SmartInitializingSingleton {

    private static final String MCP = "io.modelcontextprotocol.server.";

    @Override
    public void afterSingletonsInstantiated() {

        if (runsToolsApart()) {
            checkTools();
        }
        if (context.containsBean("stompWebSocketHandlerMapping")) {
            rulebook.require("the beans over STOMP", rules -> checkBeans(rules.values(), Route.STOMP));
        }
        // A call that the servlet container serves has an HTTP request for the bean to read.
        if (Host.hasBean(context, "org.springframework.grpc.server.lifecycle.GrpcServerLifecycle")) {
            rulebook.require("the beans over gRPC", rules -> checkBeans(rules.values(), Route.GRPC));
        }
    }

    /** Without a login no caller has a plan, so the plan's bean matters only where Spring Security is present. */
    private void checkBeans(Collection<Rule> rules, String protocol) {
        KeyPart global = Principals.SECURITY ? settings.plan() : null;
        for (Rule rule : rules) {
            if (rule.match().stream().noneMatch(route -> protocol.equals(route.method()))) {
                continue;
            }
            rule.allKeyParts().forEach(part -> checkBean(part, rule, protocol, "its callers would not be told apart"));
            KeyPart plan =
                    rule.plan() instanceof PlanSource.ByKey own ? own.part() : rule.readsGlobalPlan() ? global : null;
            if (plan != null) {
                checkBean(plan, rule, protocol, "its callers would lose their plans");
            }
            rule.when()
                    .forEach(condition -> checkBean(
                            new KeyPart(condition.sources().toList()), rule, protocol, "the rule would never apply"));
        }
    }

    private void checkBean(KeyPart part, Rule rule, String protocol, String consequence) {
        if (part.sources().stream()
                .allMatch(source -> source.type() == KeySource.Type.BEAN && !keyBeans.readsLogin(source.name()))) {
            throw new InvalidSettingException(
                    rule.about("match") + part + " reads an HTTP request, which a call over " + protocol
                            + " doesn't have. So " + consequence + ".",
                    "Make the bean a PrincipalKeyResolver, add another source after a |, or give " + protocol
                            + " a rule of its own.");
        }
    }

    /** Only a synchronous server on servlets runs a blocking tool on its request's thread. */
    private boolean runsToolsApart() {
        boolean isReactive = context.containsBean(Host.WEBFLUX_BEAN);
        return Host.hasBean(context, RouteRules.class.getName())
                && Stream.of("McpAsyncServer", "McpStatelessAsyncServer", "McpSyncServer", "McpStatelessSyncServer")
                        .filter(server -> isReactive || server.contains("Async"))
                        .anyMatch(server -> Host.hasBean(context, MCP + server));
    }

    private void checkTools() {
        // Spring may not have called LimitedMethods yet, and calling it twice does no harm.
        methods.afterSingletonsInstantiated();
        List<String> rules = methods.callerRulesOfBlockingTools();
        if (!rules.isEmpty() && !Hooks.isAutomaticContextPropagationEnabled()) {
            throw new InvalidSettingException(
                    "The MCP server runs a blocking tool on a thread that doesn't know the caller, so all callers would share one"
                            + " count under " + rules + ".",
                    "Set spring.reactor.context-propagation=auto. If one count is meant, write the key global.");
        }
    }
}
