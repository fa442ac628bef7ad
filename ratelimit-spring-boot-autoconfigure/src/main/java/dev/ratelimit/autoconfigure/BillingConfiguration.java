package dev.ratelimit.autoconfigure;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Billing;
import dev.ratelimit.internal.api.BilledCustomers;
import dev.ratelimit.internal.api.EngineBilling;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Customers;
import dev.ratelimit.internal.rulebook.Overrides;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;

/** The bean {@link Billing}, and the warning of a store that is unfit for it. */
@Configuration(proxyBeanMethods = false)
final class BillingConfiguration {

    private static final int MAX_NAMED_RULES = 5;

    /** No bean itself, so that {@link Billing} is one bean also where the application has its own. */
    record Engine(EngineBilling billing) {}

    @Bean
    Customers rateLimitCustomers(
            Settings settings, Storages storage, Warnings warnings, ObjectProvider<AnchorResolver> resolver) {
        return new Customers(
                settings.namespace(), EngineConfiguration.atFirstCall(resolver), storage.intervalClock(), warnings);
    }

    /** Takes the overrides so that they are in force before any statement is made. */
    @Bean
    Engine rateLimitBillingEngine(
            Rulebook rulebook,
            Callers callers,
            BudgetSelector budgets,
            Customers customers,
            Storages storage,
            Overrides overrides) {
        return new Engine(new EngineBilling(new BilledCustomers(
                rulebook,
                callers,
                budgets,
                customers,
                storage.admin().stores(),
                rule -> storage.of(rule).wallets(),
                rulebook.warnings())));
    }

    @Bean
    @ConditionalOnMissingBean
    Billing rateLimitBilling(Engine engine) {
        return engine.billing();
    }

    @Bean
    @Lazy(false)
    SmartInitializingSingleton rateLimitBillingAudit(Rulebook rulebook, Storages storage) {
        return () -> storage.byName().forEach((name, store) -> warnOf(name, store, storage, rulebook));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // It is never completed for a store that keeps its data.
    private static void warnOf(StoreName name, Storage store, Storages all, Rulebook rulebook) {
        store.whyItMayForget()
                .thenAccept(why -> rulebook.watchRules(rules -> {
                    List<String> billed = rules.values().stream()
                            .filter(rule -> rule.billed() && all.of(rule).equals(store))
                            .map(Rule::name)
                            .limit(MAX_NAMED_RULES)
                            .toList();
                    rulebook.warnings()
                            .replace(
                                    "billing in " + name,
                                    billed.isEmpty()
                                            ? List.of()
                                            : List.of(
                                                    why
                                                            + ", and with that the statements and credit of the billed rules "
                                                            + billed
                                                            + ". Keep them in PostgreSQL: add dev.ratelimit:ratelimit-postgres, and write store: postgres on them."));
                }));
    }
}
