package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.api.EngineRateLimiter;
import dev.ratelimit.internal.api.Pauses;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.background.Activity;
import dev.ratelimit.internal.background.Callbacks;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.background.Timers;
import dev.ratelimit.internal.billing.BillingUpkeep;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.Events;
import dev.ratelimit.internal.engine.Notices;
import dev.ratelimit.internal.engine.RefusedCallers;
import dev.ratelimit.internal.engine.SlotKeeper;
import dev.ratelimit.internal.engine.WaitingLines;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.origin.AsyncMethods;
import dev.ratelimit.internal.origin.KeyBeans;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.origin.OriginAccessor;
import dev.ratelimit.internal.origin.Origins;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.BudgetSelector;
import dev.ratelimit.internal.rulebook.Budgets;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.rulebook.Orders;
import dev.ratelimit.internal.rulebook.Overrides;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.Losses;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Clock;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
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
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.util.function.SingletonSupplier;

/** The stores, the engine, the API and the annotation. */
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

    private static final Duration DEFAULT_GRACE = Duration.ofSeconds(30);

    /** Gives the web request that the current thread serves, if any. */
    record CurrentRequest(Supplier<@Nullable Origin> supplier) {}

    /** These are no beans themselves, or Boot would take them for the application's executors. */
    record Threads(Timers timers, Callbacks callbacks) {}

    /** The rules at start-up, which say what stores are needed. */
    record ConfiguredRules(Map<String, Rule> byName) {}

    /** Exists once the application has migrated its database. */
    record Migrated() {}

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
    Losses rateLimitLosses(Warnings warnings) {
        return new Losses(warnings);
    }

    /** Latency is real time, unless all limits were put on the application's clock. */
    @Bean
    AdaptivePools rateLimitAdaptivePools(
            Settings settings, ObjectProvider<Clock> clocks, ConfigurableApplicationContext context) {
        Clock own = settings.typed().redis().usesApplicationClock() ? clocks.getIfUnique() : null;
        ServerThreads threads = new ServerThreads();
        context.addApplicationListener(threads);
        return new AdaptivePools(own == null ? MicroClock.monotonic() : MicroClock.of(own), threads);
    }

    @Bean
    Settings rateLimitSettings(ConfigurableEnvironment environment, ListableBeanFactory beans) {
        return Settings.read(environment, new KeyParts(beans));
    }

    /** Lazy, so that only a limiter that uses PostgreSQL waits for the application's migrations. Flyway refuses a schema with others' tables. */
    @Bean
    @Lazy
    @DependsOnDatabaseInitialization
    Migrated rateLimitAfterMigrations() {
        return new Migrated();
    }

    @Bean
    ConfiguredRules rateLimitConfiguredRules(ConfigurableEnvironment environment, Settings settings) {
        return new ConfiguredRules(RuleReader.readAll(environment, settings));
    }

    @Bean
    Storages rateLimitStorage(
            Settings settings,
            ConfiguredRules rules,
            ConfigurableListableBeanFactory beans,
            ObjectProvider<Clock> clocks,
            LimiterLifecycle lifecycle,
            Threads threads,
            Activity activity,
            Losses losses,
            Events events) {
        MicroClock clock = MicroClock.of(clocks.getIfUnique(Clock::systemUTC));
        MemoryBackend memory = new MemoryBackend(clock, settings.memoryCapacity(), losses::evicted);
        SharedStorage shared = new SharedStorage(
                settings, lifecycle, threads, clock, memory, losses, activity, events, new SharedSlots());
        return Storages.open(rules.byName().values(), shared, beans);
    }

    @Bean
    Rulebook rateLimitRulebook(
            Settings settings,
            Storages storage,
            AdaptivePools pools,
            Warnings warnings,
            ConfiguredRules rules,
            Extension extension) {
        Budgets budgets = new Budgets(
                settings.namespace(),
                settings.zone(),
                (rule, whole) -> storage.of(rule).regionPart(requireNonNull(settings.region()), whole),
                rule -> storage.of(rule).layersOf(rule, pools),
                extension);
        Rulebook rulebook = new Rulebook(rules.byName(), budgets, warnings);
        rulebook.require("the stores", storage::checkOpenFor);
        if (settings.plan() != null) {
            rulebook.addKey(settings.plan());
        }
        return rulebook;
    }

    @Bean
    RuleReloader rateLimitRuleReloader(Rulebook rulebook, Settings settings, ConfigurableEnvironment environment) {
        return new RuleReloader(rulebook, () -> RuleReader.readAll(environment, settings));
    }

    @Bean(destroyMethod = "")
    Overrides rateLimitOverrides(Storages storage, Rulebook rulebook, Orders orders, LimiterLifecycle lifecycle) {
        return lifecycle.run(
                new Overrides(storage.home().overrides(), rulebook, orders, storage.intervalClock(), storage.clock()));
    }

    @Bean
    Callers rateLimitCallers(Settings settings) {
        return new Callers(settings.namespace());
    }

    @Bean
    BudgetSelector rateLimitBudgetSelector(
            Settings settings, Storages storage, Warnings warnings, ObjectProvider<LimitResolver> resolver) {
        return new BudgetSelector(settings.plan(), atFirstCall(resolver), storage.intervalClock(), warnings);
    }

    /** A resolver may itself depend on limited beans. */
    static <T> Supplier<@Nullable T> atFirstCall(ObjectProvider<T> resolver) {
        Supplier<Optional<T>> once = SingletonSupplier.of(() -> Optional.ofNullable(resolver.getIfAvailable()));
        return () -> once.get().orElse(null);
    }

    /** Takes the overrides and the upkeep so that they are in force and the ledgers are checked before any claim is made. */
    @Bean
    Claims rateLimitClaims(
            Callers callers,
            BudgetSelector budgets,
            Extension extension,
            BillingUpkeep billing,
            Overrides overrides,
            Orders orders,
            InsightConfiguration.Watch watch,
            Activity activity) {
        return new Claims(
                callers, budgets, extension, orders, watch.insight() == null ? null : watch.reveal(), activity);
    }

    @Bean
    BucketAdmin rateLimitBucketAdmin(Storages storage) {
        return storage.admin();
    }

    @Bean
    StoreStatus rateLimitStoreStatus(Storages storage, BillingUpkeep billing) {
        return storage.status(billing::problem);
    }

    @Bean(destroyMethod = "")
    SlotKeeper rateLimitSlotKeeper(Storages storage, StoreStatus status, LimiterLifecycle lifecycle) {
        return lifecycle.run(new SlotKeeper(storage.router(), storage.slots(), status.degraded()));
    }

    @Bean(destroyMethod = "")
    WaitingRoom rateLimitWaitingRoom(
            Settings settings, Threads threads, LimiterLifecycle lifecycle, Environment environment) {
        WaitingRoom room = lifecycle.run(new WaitingRoom(waitingPlaces(settings, environment), threads.timers()));
        Duration grace = shutdownTime(environment);
        // The last fifth is for the work of those whose turn came.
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

    static Duration shutdownTime(Environment environment) {
        return Binder.get(environment)
                .bind("spring.lifecycle.timeout-per-shutdown-phase", Duration.class)
                .orElseGet(() -> DEFAULT_GRACE);
    }

    @Bean
    Account.Opener rateLimitAccounts(
            Settings settings,
            Storages storage,
            WaitingRoom room,
            SlotKeeper slots,
            RefusedCallers refused,
            InsightConfiguration.Watch watch,
            Events events,
            LimiterLifecycle lifecycle,
            Environment environment) {
        // Started after the stores, so that it stops before them.
        lifecycle.<Service>run(() -> events.drain(shutdownTime(environment).dividedBy(5)));
        Notices notices = new Notices(storage.admin(), storage.intervalClock(), events::offer);
        Engine engine =
                new Engine(storage.router(), room, new WaitingLines(room), slots, refused, notices, watch.insight());
        return new Account.Opener(engine, settings.timeout());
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
    @ConditionalOnMissingBean
    RateLimiter rateLimitRateLimiter(
            Rulebook rulebook,
            Claims claims,
            Origins origins,
            Threads threads,
            Storages storage,
            Callers callers,
            ClientAddresses ips) {
        Executor callbacks = threads.callbacks();
        BucketAdmin admin = storage.admin();
        Pauses pauses = new Pauses(rulebook, admin.stores(), callers, storage.clock(), callbacks);
        return new EngineRateLimiter(
                rulebook, claims, origins, callbacks, admin, ips::keyOf, pauses, new AtomicInteger());
    }

    @Bean
    LimitedMethods rateLimitLimitedMethods(
            Rulebook rulebook, Settings settings, ConfigurableListableBeanFactory beans) {
        return new LimitedMethods(rulebook, beans, settings.typed().onFailure(), settings.keyParts()::parse);
    }
}
