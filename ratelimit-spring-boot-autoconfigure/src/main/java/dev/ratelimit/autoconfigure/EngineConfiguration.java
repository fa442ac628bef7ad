package dev.ratelimit.autoconfigure;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.actuate.AccessTargets;
import dev.ratelimit.internal.actuate.Admin;
import dev.ratelimit.internal.actuate.AdminApi;
import dev.ratelimit.internal.actuate.CallerNames;
import dev.ratelimit.internal.actuate.Eraser;
import dev.ratelimit.internal.api.EngineRateLimiter;
import dev.ratelimit.internal.api.Pauses;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.audit.SettingsAudit;
import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Callbacks;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Threads;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.billing.wiring.BillingConfiguration;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.changes.Changes;
import dev.ratelimit.internal.changes.Replica;
import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.EventDetector;
import dev.ratelimit.internal.engine.Events;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.SlotRenewer;
import dev.ratelimit.internal.engine.WaitQueues;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.host.Host;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.insight.wiring.InsightConfiguration;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.origin.AsyncMethods;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.ObservationTrace;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.OriginAccessor;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.AccessList;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.rulebook.Resets;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.ConfiguredRules;
import dev.ratelimit.internal.settings.KeyParts;
import dev.ratelimit.internal.settings.RuleReloader;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.DataLoss;
import dev.ratelimit.internal.store.HealthSource;
import dev.ratelimit.internal.store.ResetCallers;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import dev.ratelimit.internal.stores.OpenStores;
import dev.ratelimit.internal.stores.SharedStoreFactory;
import dev.ratelimit.internal.time.MicroClock;
import io.micrometer.observation.ObservationRegistry;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.LazyInitializationExcludeFilter;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.sql.init.dependency.DependsOnDatabaseInitialization;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ApplicationListener;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;

/**
 * Wires the parts that every entrance needs: the settings, the stores, the rulebook, the engine and the
 * {@link RateLimiter} bean.
 *
 * <p>The beans are made in the order of their dependencies. The settings and rules are read first, because they say
 * which stores to open. The rulebook and the stored changes come next, then {@link Claims}, which says what a rule asks of a
 * call, and {@link Account.Opener}, which holds the engine. A feature such as billing adds itself from its own
 * configuration, as an {@link Extension} or a {@link FeatureReader}.
 *
 * <p>A bean that owns a thread or a connection is started through {@link LimiterLifecycle}, and has no destroy method.
 * The lifecycle stops such services in the opposite order, after the web server has drained. So a parameter that seems
 * unused may be there to fix that order. Applications can refer to these beans by name, so the names must not change.
 */
@Configuration(proxyBeanMethods = false)
@Import({
    LimiterLifecycle.class,
    AspectConfiguration.class,
    Activity.class,
    RefusedCallers.class,
    MethodEntrance.class,
    Warnings.class,
    SettingsAudit.class,
    KeyBeans.class
})
final class EngineConfiguration {

    /** Gives the web request that the current thread serves, if any. */
    record CurrentRequest(Supplier<@Nullable Origin> supplier) {}

    /** A mistake must stop start-up, and the first request must find Redis connected, also where beans are lazy. */
    @Bean
    static LazyInitializationExcludeFilter rateLimitEagerBeans() {
        return LazyInitializationExcludeFilter.forBeanTypes(LimitedMethods.class, Claims.class);
    }

    @Bean
    Threads rateLimitThreads(LimiterLifecycle lifecycle) {
        Timers timers = lifecycle.run(new Timers());
        return new Threads(timers, lifecycle.run(new Callbacks(timers)));
    }

    @Bean(destroyMethod = "")
    Events rateLimitEvents(ApplicationContext context, LimiterLifecycle lifecycle) {
        return lifecycle.run(new Events(context::publishEvent));
    }

    @Bean
    ApplicationListener<ContextRefreshedEvent> rateLimitEventStarter(Events events, ApplicationContext context) {
        return refreshed -> {
            if (refreshed.getApplicationContext().equals(context)) {
                events.listenersAreReady();
            }
        };
    }

    @Bean
    ClientAddresses rateLimitClientAddresses(Settings settings, Warnings warnings) {
        return new ClientAddresses(
                settings.trustedProxies(), settings.forwardedHeader(), settings.ipv6Prefix(), warnings);
    }

    @Bean
    DataLoss rateLimitLosses(Warnings warnings) {
        return new DataLoss(warnings);
    }

    @Bean
    Settings rateLimitSettings(ConfigurableEnvironment environment, ListableBeanFactory beans) {
        return Settings.read(environment, new KeyParts(beans));
    }

    /** Lazy, so that only a limiter that uses PostgreSQL waits for the application's migrations. Flyway refuses a schema with others' tables. */
    @Bean
    @Lazy
    @DependsOnDatabaseInitialization
    OpenStores.Migrated rateLimitAfterMigrations() {
        return new OpenStores.Migrated();
    }

    @Bean
    ConfiguredRules rateLimitConfiguredRules(
            ConfigurableEnvironment environment, Settings settings, List<FeatureReader> features) {
        return new ConfiguredRules(environment, settings, features);
    }

    @Bean
    SharedStoreFactory rateLimitSharedStoreFactory(
            Settings settings,
            ObjectProvider<Clock> clocks,
            LimiterLifecycle lifecycle,
            Threads threads,
            Activity activity,
            DataLoss dataLoss,
            Events events) {
        MicroClock clock = MicroClock.of(clocks.getIfUnique(Clock::systemUTC));
        MemoryBackend memory = new MemoryBackend(clock, settings.memoryCapacity(), dataLoss::evicted);
        return new SharedStoreFactory(
                settings, lifecycle, threads, clock, memory, dataLoss, activity, events, new SharedSlots());
    }

    @Bean
    OpenStores rateLimitStorage(
            ConfiguredRules rules, SharedStoreFactory shared, ConfigurableListableBeanFactory beans) {
        return OpenStores.open(rules.atStartUp().rules().values(), shared, beans);
    }

    @Bean
    Rulebook rateLimitRulebook(
            Settings settings,
            OpenStores stores,
            Warnings warnings,
            ConfiguredRules rules,
            List<Extension> extensions) {
        Budgets budgets = new Budgets(settings.namespace(), settings.zone(), extensions);
        Rulebook rulebook = new Rulebook(rules.atStartUp(), budgets, warnings);
        rulebook.require("the stores", stores::checkOpenFor);
        if (settings.plan() != null) {
            rulebook.addKey(settings.plan());
        }
        return rulebook;
    }

    @Bean
    RuleReloader rateLimitRuleReloader(Rulebook rulebook, ConfiguredRules rules) {
        return new RuleReloader(rulebook, rules::read);
    }

    @Bean(destroyMethod = "")
    Changes rateLimitOverrides(
            OpenStores stores, Rulebook rulebook, AccessList accessList, Callers callers, LimiterLifecycle lifecycle) {
        Replica replica = new Replica(rulebook, accessList, stores.intervalClock(), stores.clock());
        replica.onResets(buckets -> stores.admin().stores().drop(new ResetCallers(buckets, callers)));
        return lifecycle.run(new Changes(stores.home().changes(), replica, Changes.CAPACITY));
    }

    @Bean
    AccessList rateLimitOrders(Rulebook rulebook, Callers callers, ClientAddresses addresses, OpenStores stores) {
        return new AccessList(rulebook, callers, addresses, stores.intervalClock(), stores.clock());
    }

    @Bean
    Callers rateLimitCallers(Settings settings) {
        return new Callers(settings.namespace());
    }

    @Bean
    BudgetSelector rateLimitBudgetSelector(
            Settings settings, OpenStores stores, Warnings warnings, ObjectProvider<LimitResolver> resolver) {
        return new BudgetSelector(settings.plan(), Host.atFirstCall(resolver), stores.intervalClock(), warnings);
    }

    /**
     * The changes and the status are parameters only so that they are made first. Then the changes are in force,
     * and each feature has checked its store, before any claim is made.
     */
    @Bean
    Claims rateLimitClaims(
            Callers callers,
            BudgetSelector budgets,
            List<Extension> extensions,
            StoreStatus status,
            Changes changes,
            AccessList accessList,
            InsightConfiguration.Watch watch,
            Activity activity) {
        return new Claims(
                callers, budgets, extensions, accessList, watch.insight() == null ? null : watch.reveal(), activity);
    }

    @Bean
    BucketAdmin rateLimitBucketAdmin(OpenStores stores) {
        return stores.admin();
    }

    @Bean
    StoreStatus rateLimitStoreStatus(OpenStores stores, List<HealthSource> others) {
        return stores.status(others);
    }

    @Bean(destroyMethod = "")
    SlotRenewer rateLimitSlotKeeper(OpenStores stores, StoreStatus status, LimiterLifecycle lifecycle) {
        return lifecycle.run(new SlotRenewer(stores.router(), stores.slots(), status.degraded()));
    }

    @Bean(destroyMethod = "")
    WaitingRoom rateLimitWaitingRoom(
            Settings settings, Threads threads, LimiterLifecycle lifecycle, Environment environment) {
        WaitingRoom room = lifecycle.run(new WaitingRoom(waitingPlaces(settings, environment), threads.timers()));
        Duration grace = Host.shutdownTime(environment);
        // The last fifth of the time is left for requests that are let in late to do their work.
        lifecycle.whenClosing(() -> room.closeWithin(grace.multipliedBy(4).dividedBy(5)));
        return room;
    }

    /** A servlet's request waits on its thread, so by default half of the server's threads stay free for the others. */
    private static int waitingPlaces(Settings settings, Environment environment) {
        Binder binder = Binder.get(environment);
        if (binder.bind("ratelimit.max-waiting", String.class).isBound()
                || binder.bind("spring.threads.virtual.enabled", Boolean.class).orElseGet(() -> false)) {
            return settings.maxWaiting();
        }
        return Stream.of("server.tomcat.threads.max", "server.jetty.threads.max")
                .mapToInt(name -> Math.max(1, binder.bind(name, Integer.class).orElseGet(() -> Integer.MAX_VALUE) / 2))
                .reduce(settings.maxWaiting(), Math::min);
    }

    @Bean
    ObservationTrace.OfTheThread rateLimitTraces(ObjectProvider<ObservationRegistry> registries) {
        return new ObservationTrace.OfTheThread(registries);
    }

    @Bean
    Account.Opener rateLimitAccounts(
            ObservationTrace.OfTheThread traces,
            Settings settings,
            OpenStores stores,
            WaitingRoom room,
            SlotRenewer slots,
            RefusedCallers refused,
            InsightConfiguration.Watch watch,
            Events events,
            LimiterLifecycle lifecycle,
            Environment environment) {
        // This service is started after the stores, so that pending events are delivered before the stores close.
        lifecycle.<Service>run(() -> events.drain(Host.shutdownTime(environment).dividedBy(5)));
        EventDetector detector = new EventDetector(stores.admin(), stores.intervalClock(), events::offer);
        Engine engine =
                new Engine(stores.router(), room, new WaitQueues(room), slots, refused, detector, watch.insight());
        return new Account.Opener(engine, settings.timeout(), traces);
    }

    @Bean
    Origins rateLimitOrigins(
            Account.Opener accounts, Rulebook rulebook, ObjectProvider<CurrentRequest> web, KeyBeans beans) {
        CurrentRequest current = web.getIfAvailable(() -> new CurrentRequest(() -> null));
        return new Origins(accounts, current.supplier(), rulebook::keySources, beans);
    }

    @Bean
    static AsyncMethods rateLimitAsyncMethods(ObjectProvider<Origins> origins) {
        return new AsyncMethods(origins::getObject);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.context.ThreadLocalAccessor")
    static final class WithContextPropagation {
        @Bean(destroyMethod = "")
        @Lazy(false)
        OriginAccessor rateLimitOriginAccessor(Origins origins, LimiterLifecycle lifecycle) {
            return lifecycle.run(new OriginAccessor(origins));
        }
    }

    @Bean
    CallerNames rateLimitCallerNames(Callers callers, ClientAddresses addresses) {
        return new CallerNames(callers, addresses::keyOf, ClientAddresses::isAddress);
    }

    @Bean
    Admin rateLimitAdminOperations(
            Changes changes,
            Resets resets,
            CallerNames names,
            InsightConfiguration.Watch watch,
            BillingConfiguration.Engine billing,
            RefusedCallers refused,
            SharedStoreFactory shared) {
        Rulebook rulebook = resets.rulebook();
        AccessTargets targets =
                new AccessTargets(rulebook, names, ClientAddresses::rangeOf, ClientAddresses::isAddress);
        Eraser eraser = new Eraser(
                targets, changes, resets, billing.billing(), watch.insight(), refused, shared.memory()::forget);
        return new Admin(rulebook, changes, resets, targets, eraser, watch.reveal(), watch.revealUnderRules());
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimitAdmin rateLimitAdmin(Admin admin) {
        return new AdminApi(admin);
    }

    @Bean
    Resets rateLimitResets(Rulebook rulebook, Callers callers, BudgetSelector budgets, OpenStores stores) {
        return new Resets(rulebook, callers, budgets, stores.admin());
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimiter rateLimitRateLimiter(
            Rulebook rulebook,
            Claims claims,
            Origins origins,
            Threads threads,
            OpenStores stores,
            Resets resets,
            ClientAddresses ips) {
        Executor callbacks = threads.callbacks();
        Pauses pauses = new Pauses(rulebook, resets.admin().stores(), resets.callers(), stores.clock(), callbacks);
        return new EngineRateLimiter(
                rulebook, claims, origins, callbacks, resets, ips::keyOf, pauses, new AtomicInteger());
    }

    @Bean
    LimitedMethods rateLimitLimitedMethods(
            Rulebook rulebook, Settings settings, ConfigurableListableBeanFactory beans) {
        return new LimitedMethods(rulebook, beans, settings.typed().onFailure(), settings.keyParts()::parse);
    }
}
