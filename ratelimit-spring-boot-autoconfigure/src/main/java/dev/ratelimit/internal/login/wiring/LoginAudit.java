package dev.ratelimit.internal.login.wiring;

import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.servlet.WebSecurityBridge;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;

/**
 * Finds the login rules that would never see a wrong password, because Spring Security answers it before they run. It
 * stops the start-up or refuses the reload where that is surely a mistake, and otherwise warns.
 */
record LoginAudit(Rulebook rulebook, ApplicationContext context) implements SmartInitializingSingleton {
    private static final int MAX_WARNINGS = 50;

    @Override
    public void afterSingletonsInstantiated() {
        boolean hasServletChain = Host.hasBean(context, "org.springframework.security.web.SecurityFilterChain");
        if (hasServletChain) {
            checkGrpcLogins();
        }
        if (hasServletChain || Host.hasBean(context, "org.springframework.security.web.server.WebFilterChainProxy")) {
            rulebook.require("the login rules", rules -> rules.values().forEach(LoginAudit::check));
            rulebook.watchRules(rules -> rulebook.warnings().replace("the login rules", warningsOf(rules.values())));
        }
    }

    private static List<String> warningsOf(Collection<Rule> rules) {
        List<String> found = new ArrayList<>();
        for (Rule rule : rules) {
            if (rule.match().isEmpty() || !rule.runsAfterSecurity() || found.size() == MAX_WARNINGS) {
                continue;
            }
            if (rule.stage() == null && rule.limitsGuesses()) {
                found.add(
                        rule.about("stage")
                                + "Its key, plans or conditions put the rule after Spring Security, so it never sees a login that fails there."
                                + " To guard logins, write key: [login-name, ip], or if the key comes from a bean that needs no login, stage: before-security. If the rule is not meant for those logins, write stage: after-security to silence this warning.");
            } else if (rule.stage() != null && rule.loginName() != null && !rule.choosesByLogin()) {
                found.add(
                        rule.about("stage")
                                + "After Spring Security the rule never sees a login that fails there, and login-name needs no login. Remove the stage.");
            }
        }
        return found;
    }

    /** The container's filters check such a password before gRPC sees the call, and would check it on any other path too. */
    private void checkGrpcLogins() {
        List<Rule> guards = rulebook.configured().values().stream()
                .filter(Rule::countsRejections)
                .toList();
        Rule grpcGuard = guards.stream()
                .filter(rule -> rule.match().stream().anyMatch(route -> Route.GRPC.equals(route.method())))
                .findFirst()
                .orElse(null);
        if (grpcGuard != null
                && guards.stream().allMatch(rule -> rule.httpMatch().isEmpty())
                && context.containsBean("rateLimitFilterBeforeSecurity")
                && WebSecurityBridge.checksBasicForGrpc(context)) {
            throw new InvalidSettingException(
                    grpcGuard.about("match")
                            + "gRPC is served by the servlet container, where Spring Security checks HTTP Basic before any"
                            + " GRPC pattern applies. So no guess would be counted.",
                    "Add /** to the rule's match.");
        }
    }

    private static void check(Rule rule) {
        boolean isForLogins = rule.countsRejections() || rule.loginName() != null;
        if (isForLogins && !rule.httpMatch().isEmpty() && rule.stage() == null && rule.runsAfterSecurity()) {
            throw new InvalidSettingException(
                    rule.about("stage")
                            + "Its key, plans or conditions put the rule after Spring Security, so it would never see a login that fails there.",
                    "Write key: [login-name, ip], and exempt only addresses. If the key comes from a bean that needs no login, write stage: before-security."
                            + " If only your handlers check passwords, write stage: after-security.");
        }
    }
}
