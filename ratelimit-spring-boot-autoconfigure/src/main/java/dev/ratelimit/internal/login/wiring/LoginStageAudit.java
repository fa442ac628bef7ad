package dev.ratelimit.internal.login.wiring;

import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.ApplicationContext;

/** Stops the start-up, and refuses a reload, where a login rule would by default run too late to see a wrong password. */
record LoginStageAudit(Rulebook rulebook, ApplicationContext context) implements SmartInitializingSingleton {

    @Override
    public void afterSingletonsInstantiated() {
        if (Host.hasBean(context, "org.springframework.security.web.SecurityFilterChain")
                || Host.hasBean(context, "org.springframework.security.web.server.WebFilterChainProxy")) {
            rulebook.require("the login rules", rules -> rules.values().forEach(LoginStageAudit::check));
        }
    }

    private static void check(Rule rule) {
        boolean isForLogins = rule.guardsLogin() || rule.loginName() != null;
        if (isForLogins && !rule.httpMatch().isEmpty() && rule.stage() == null && rule.runsAfterSecurity()) {
            throw new InvalidSettingException(
                    rule.about("stage")
                            + "Its key, plans or exempt roles put the rule after Spring Security, so it would never see a login that fails there.",
                    "Count by [login-name, ip] and exempt only addresses, or for a bean's key write stage: before-security."
                            + " If only your handlers check passwords, write stage: after-security.");
        }
    }
}
