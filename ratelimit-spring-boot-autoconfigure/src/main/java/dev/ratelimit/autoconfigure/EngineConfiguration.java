package dev.ratelimit.autoconfigure;

import dev.ratelimit.LimitResolver;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.autoconfigure.RateLimitProperties.StoreChoice;
import dev.ratelimit.internal.aspect.Guards;
import dev.ratelimit.internal.aspect.LimitingInterceptor;
import dev.ratelimit.internal.aspect.RateLimitAspect;
import dev.ratelimit.internal.engine.BudgetSelector;
import dev.ratelimit.internal.engine.Budgets;
import dev.ratelimit.internal.engine.CallContext;
import dev.ratelimit.internal.engine.Callers;
import dev.ratelimit.internal.engine.Engine;
import dev.ratelimit.internal.engine.EngineRateLimiter;
import dev.ratelimit.internal.engine.Overrides;
import dev.ratelimit.internal.engine.Rulebook;
import dev.ratelimit.internal.engine.WaitingRoom;
import dev.ratelimit.internal.redis.RedisBackend;
import dev.ratelimit.internal.redis.RedisBackends;
import dev.ratelimit.internal.redis.RedisSettings;
import java.time.Clock;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.ApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.util.function.SingletonSupplier;

/** The stores, the engine, the API and the annotation. */
@Configuration(proxyBeanMethods = false)
final class EngineConfiguration {
    private static final Log LOG = LogFactory.getLog(RateLimitAutoConfiguration.class);

    /** Gives the call that the current thread is making. */
    record CurrentCall(Supplier<CallContext> supplier) {
        static Supplier<CallContext> from(ObjectProvider<CurrentCall> web) {
            return web.getIfAvailable(() -> new CurrentCall(() -> CallContext.NO_REQUEST))
                    .supplier();
        }
    }

    @Bean
    Settings rateLimitSettings(ConfigurableEnvironment environment, ListableBeanFactory beans) {
        return Settings.read(environment, new KeyParts(beans));
    }

    @Bean
    Storage rateLimitStorage(
            Settings settings,
            Environment environment,
            ConfigurableListableBeanFactory beans,
            ObjectProvider<Clock> clock) {
        return new Storage(
                settings, clock.getIfUnique(Clock::systemUTC), wayToRedis(settings.typed(), environment, beans));
    }

    private static @Nullable Function<RedisSettings, RedisBackend> wayToRedis(
            RateLimitProperties typed, Environment environment, ConfigurableListableBeanFactory beans) {
        String url = Values.optional(typed.redis().url());
        if (typed.store() == StoreChoice.MEMORY) {
            return null;
        }
        if (url != null) {
            return settings -> Values.read("redis.url", () -> RedisBackends.fromUrl(url, "Redis", settings));
        }
        String[] factories = beans.getBeanNamesForType(RedisConnectionFactory.class);
        if (typed.store() == StoreChoice.AUTO
                && (factories.length == 0 || !ApplicationRedis.isConfigured(environment, beans))) {
            LOG.warn("No Redis is configured, so rate limits hold for each instance on its own. To share them, set"
                    + " spring.data.redis.host or ratelimit.redis.url. To keep it so, set ratelimit.store=memory.");
            return null;
        }
        RedisConnectionFactory factory =
                beans.getBeanProvider(RedisConnectionFactory.class).getIfUnique();
        if (factory == null) {
            throw Values.invalid(
                    "store",
                    "Redis needs one connection factory, but there are " + List.of(factories) + ".",
                    "Set ratelimit.redis.url, make one factory @Primary, or set ratelimit.store=memory.");
        }
        return settings -> RedisBackends.fromFactory(factory, settings);
    }

    @Bean
    Rulebook rateLimitRulebook(
            Settings settings, Storage storage, ConfigurableEnvironment environment, ListableBeanFactory beans) {
        return new Rulebook(
                RuleReader.readAll(environment, settings, new KeyParts(beans)),
                new Budgets(settings.namespace(), settings.zone(), storage::regionPart));
    }

    @Bean
    RuleReloader rateLimitRuleReloader(
            Rulebook rulebook, Settings settings, ConfigurableEnvironment environment, ListableBeanFactory beans) {
        return new RuleReloader(rulebook, () -> RuleReader.readAll(environment, settings, new KeyParts(beans)));
    }

    @Bean
    Overrides rateLimitOverrides(Storage storage, Rulebook rulebook) {
        return new Overrides(
                storage.parts().overrides(), rulebook, storage.parts().intervalClock());
    }

    @Bean
    Engine rateLimitEngine(
            Settings settings, Storage storage, Rulebook rulebook, ObjectProvider<LimitResolver> resolver) {
        // Looked up at the first call, since a resolver may itself depend on limited beans.
        Supplier<Optional<LimitResolver>> once =
                SingletonSupplier.of(() -> Optional.ofNullable(resolver.getIfAvailable()));
        return new Engine(
                rulebook,
                new Callers(settings.namespace()),
                new BudgetSelector(settings.plan(), () -> once.get().orElse(null)),
                storage.parts().store(),
                new WaitingRoom(settings.maxWaiting()));
    }

    @Bean
    OrderlyStop rateLimitOrderlyStop(ApplicationContext context, Overrides overrides, Engine engine, Storage storage) {
        return new OrderlyStop(context, List.of(overrides::close, engine::close, storage::close));
    }

    @Bean
    @ConditionalOnMissingBean
    RateLimiter rateLimitRateLimiter(Engine engine, ObjectProvider<CurrentCall> web) {
        return new EngineRateLimiter(engine, CurrentCall.from(web));
    }

    @Bean
    Guards rateLimitGuards(Rulebook rulebook, Settings settings, ConfigurableListableBeanFactory beans) {
        return new Guards(rulebook, beans, settings.typed().onFailure(), new KeyParts(beans)::parse);
    }

    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    @ConditionalOnMissingBean(name = "rateLimitAspect")
    static RateLimitAspect rateLimitAspect(
            ObjectProvider<Engine> engine, ObjectProvider<Guards> guards, ObjectProvider<CurrentCall> web) {
        return new RateLimitAspect(
                () -> new LimitingInterceptor(engine.getObject(), guards.getObject(), CurrentCall.from(web)));
    }
}
