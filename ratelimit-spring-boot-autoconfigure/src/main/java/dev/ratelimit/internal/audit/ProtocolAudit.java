package dev.ratelimit.internal.audit;

import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.WebSecurityBridge;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;
import reactor.core.publisher.Hooks;

/** Stops the start-up where a rule would pass calls of another protocol uncounted, or count them for the wrong caller. */
public record ProtocolAudit(Rulebook rulebook, LimitedMethods methods, ApplicationContext context)
        implements SmartInitializingSingleton {

    private static final String MCP = "io.modelcontextprotocol.server.";

    @Override
    public void afterSingletonsInstantiated() {
        if (Host.hasBean(context, "org.springframework.security.web.SecurityFilterChain")) {
            checkGrpcLogins();
        }
        if (runsToolsApart()) {
            checkTools();
        }
    }

    /** The container's filters check such a password before gRPC sees the call, and would check it on any other path too. */
    private void checkGrpcLogins() {
        List<Rule> guards = rulebook.configured().values().stream()
                .filter(Rule::guardsLogin)
                .toList();
        Rule blind = guards.stream()
                .filter(rule -> rule.match().stream().anyMatch(route -> Route.GRPC.equals(route.method())))
                .findFirst()
                .orElse(null);
        if (blind != null
                && guards.stream().allMatch(rule -> rule.httpMatch().isEmpty())
                && context.containsBean("rateLimitFilterBeforeSecurity")
                && WebSecurityBridge.checksBasicForGrpc(context)) {
            throw new InvalidSettingException(
                    blind.about("match")
                            + "gRPC is served by the servlet container, where Spring Security checks HTTP Basic before any"
                            + " GRPC pattern applies. So no guess would be counted.",
                    "Add /** to the rule's match.");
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
        // It may not have had its own turn yet.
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
