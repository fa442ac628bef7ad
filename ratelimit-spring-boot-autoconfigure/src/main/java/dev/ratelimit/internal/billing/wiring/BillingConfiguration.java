package dev.ratelimit.internal.billing.wiring;

import static java.util.Objects.requireNonNullElse;

import dev.ratelimit.AnchorResolver;
import dev.ratelimit.Billing;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.billing.BillingReader;
import dev.ratelimit.internal.billing.BillingUpkeep;
import dev.ratelimit.internal.billing.DiskFolder;
import dev.ratelimit.internal.billing.LedgerBilling;
import dev.ratelimit.internal.billing.LedgerSettings;
import dev.ratelimit.internal.billing.Ledgers;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.config.Values;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.origin.EventLoops;
import dev.ratelimit.internal.redis.RedisHeartbeatStore;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.RateLimitProperties;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import dev.ratelimit.internal.stores.OpenStore;
import dev.ratelimit.internal.stores.OpenStores;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.file.Path;
import java.security.SecureRandom;
import java.util.List;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;

/** The bean {@link Billing}, and the checks of a store that is unfit for it. */
@Configuration(proxyBeanMethods = false)
public final class BillingConfiguration {

    private static final int MAX_NAMED_RULES = 5;
    private static final long INSPECTION_WAIT_SECONDS = 7;

    /**
     * Holds the billing without making it a bean, so that an application's own {@link Billing} bean stays the only one.
     */
    public record Engine(LedgerBilling billing) {}

    @Bean
    BillingReader rateLimitBillingReader(Settings settings) {
        return new BillingReader(
                settings.namespace(), settings.typed().store() != RateLimitProperties.StoreChoice.AUTO);
    }

    @Bean
    Ledgers rateLimitLedgers(
            Settings settings, OpenStores stores, Warnings warnings, ObjectProvider<AnchorResolver> resolver) {
        String journal = Values.optional(settings.typed().billing().journal());
        // Its one thread ends when it is idle, so nothing has to stop it.
        ThreadPoolExecutor background = new ThreadPoolExecutor(
                0, 1, 1, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), Periodic.daemons("journal"));
        return new Ledgers(
                new LedgerSettings(
                        settings.namespace(),
                        settings.zone(),
                        MicroClock.micros(settings.billingKeep()),
                        settings.memoryCapacity(),
                        warnings),
                rule -> stores.of(rule).billing(),
                new DiskFolder(journal == null ? null : Path.of(journal)),
                Host.atFirstCall(resolver),
                stores.intervalClock(),
                new SecureRandom()::nextLong,
                background);
    }

    @Bean(destroyMethod = "")
    BillingUpkeep rateLimitBillingUpkeep(
            Ledgers ledgers,
            Rulebook rulebook,
            OpenStores stores,
            LimiterLifecycle lifecycle,
            Environment environment) {
        // This check comes first, so that nothing is imported into a store that is refused.
        rulebook.require("billing in Redis", rules -> rules.values().forEach(rule -> checkRedis(rule, stores)));
        return lifecycle.run(new BillingUpkeep(ledgers, rulebook, Host.shutdownTime(environment)));
    }

    /** A Redis that is away, or that doesn't say, gets only the warning. */
    private static void checkRedis(Rule rule, OpenStores all) {
        OpenStore redis = all.byName().get(StoreName.REDIS);
        if (!BilledRule.isBilled(rule)
                || redis == null
                || requireNonNullElse(rule.store(), all.global()) != StoreName.REDIS) {
            return;
        }
        long waitSeconds = redis.billing().isDegraded().getAsBoolean() ? 0 : INSPECTION_WAIT_SECONDS;
        String why = redis.whyItMayForget()
                .copy()
                .completeOnTimeout("", waitSeconds, TimeUnit.SECONDS)
                .join();
        if (!why.isEmpty() && !why.equals(RedisHeartbeatStore.DOES_NOT_SAY)) {
            throw new InvalidSettingException(
                    rule.about("billed") + why + ". That would also lose the rule's statements and credit.",
                    "Give Redis appendonly yes and maxmemory-policy noeviction. Or keep the rule in PostgreSQL: add dev.ratelimit:ratelimit-postgres, and write store: postgres on it.");
        }
    }

    @Bean
    Engine rateLimitBillingEngine(
            Rulebook rulebook, Claims claims, Callers callers, Ledgers ledgers, BillingUpkeep upkeep) {
        return new Engine(new LedgerBilling(
                rulebook,
                claims,
                callers,
                ledgers,
                upkeep,
                () -> EventLoops.warnIfCurrent("Billing", rulebook.warnings())));
    }

    @Bean
    @ConditionalOnMissingBean
    Billing rateLimitBilling(Engine engine) {
        return engine.billing();
    }

    @Bean
    @Lazy(false)
    SmartInitializingSingleton rateLimitBillingAudit(Rulebook rulebook, OpenStores stores) {
        return () -> stores.byName().forEach((name, store) -> warnOf(name, store, stores, rulebook));
    }

    @SuppressWarnings("FutureReturnValueIgnored") // It may never be completed.
    private static void warnOf(StoreName name, OpenStore store, OpenStores all, Rulebook rulebook) {
        store.whyItMayForget()
                .thenAccept(why -> rulebook.watchRules(rules -> {
                    List<String> billed = rules.values().stream()
                            .filter(rule ->
                                    BilledRule.isBilled(rule) && all.of(rule).equals(store))
                            .map(Rule::name)
                            .limit(MAX_NAMED_RULES)
                            .toList();
                    rulebook.warnings()
                            .replace(
                                    "billing in " + name,
                                    billed.isEmpty() || why.isEmpty()
                                            ? List.of()
                                            : List.of(
                                                    why
                                                            + ". That would also lose the statements and credit of the billed rules "
                                                            + billed
                                                            + ". Keep them in PostgreSQL: add dev.ratelimit:ratelimit-postgres, and write store: postgres on them."));
                }));
    }
}
