package dev.ratelimit.internal.host;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.AbstractBeanDefinition;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/**
 * The starter brings Spring Data Redis and Caffeine, and Boot takes either for a choice of cache. Unless the
 * application shows that it made that choice, this gives it the cache that Boot would have picked without them.
 */
public final class HostCache implements BeanFactoryPostProcessor {
    private static final Log LOG = LogFactory.getLog(HostCache.class);
    private static final String BEAN = "cacheManager";
    private static final String REDIS = "RedisCacheConfiguration";
    private static final String CAFFEINE = "CaffeineCacheConfiguration";
    private static final List<String> REDIS_SIGNS =
            List.of("org.springframework.data.redis.cache.", "RedisCacheManagerBuilderCustomizer");
    private static final List<String> CAFFEINE_SIGNS = List.of(
            "com.github.benmanes.caffeine.cache.Caffeine",
            "com.github.benmanes.caffeine.cache.CacheLoader",
            "CaffeineCacheManager");

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        Environment environment = beans.getBean(Environment.class);
        if (!ApplicationRedis.isBoots(BEAN, beans) || environment.containsProperty("spring.cache.type")) {
            return;
        }
        String picked = requireNonNull(beans.getBeanDefinition(BEAN).getFactoryBeanName());
        boolean redis = picked.endsWith("." + REDIS);
        if (!(redis || picked.endsWith("." + CAFFEINE)) || (redis && isChosen("redis", REDIS_SIGNS, beans))) {
            return;
        }
        if (redis && ApplicationRedis.isConfigured(environment, beans)) {
            LOG.warn(
                    "Boot has put this application's cache in its Redis. If that is there only for rate limiting, give it as ratelimit.redis.url"
                            + " in place of spring.data.redis. If you want the cache in Redis, set spring.cache.type=redis to silence this warning.");
            return;
        }
        String wanted =
                ClassUtils.isPresent("org.cache2k.extra.spring.SpringCache2kCacheManager", beans.getBeanClassLoader())
                        ? "Cache2kCacheConfiguration"
                        : isChosen("caffeine", CAFFEINE_SIGNS, beans) ? CAFFEINE : "SimpleCacheConfiguration";
        if (!picked.endsWith("." + wanted)) {
            replace(picked, ClassUtils.getPackageName(picked) + "." + wanted, beans);
        }
    }

    /** Whether the application has a property or a bean that only this kind of cache would use. */
    private static boolean isChosen(String kind, List<String> signs, ConfigurableListableBeanFactory beans) {
        return ApplicationRedis.isSet("spring.cache." + kind, beans.getBean(Environment.class))
                || Stream.of(beans.getBeanDefinitionNames())
                        .filter(name ->
                                !ApplicationRedis.isBoots(name, beans) && !name.startsWith("org.springframework.boot."))
                        .flatMap(name -> Stream.of(
                                beans.getType(name, false),
                                beans.getMergedBeanDefinition(name).getResolvableType()))
                        .anyMatch(type -> signs.stream().anyMatch(String.valueOf(type)::contains));
    }

    /** Boot's own configuration makes the cache, so that its properties and customizers apply. */
    private static void replace(String picked, String wanted, ConfigurableListableBeanFactory beans) {
        BeanDefinitionRegistry registry = (BeanDefinitionRegistry) beans;
        registry.removeBeanDefinition(BEAN);
        registry.removeBeanDefinition(picked);
        registry.registerBeanDefinition(
                wanted, new RootBeanDefinition(ClassUtils.resolveClassName(wanted, beans.getBeanClassLoader())));
        RootBeanDefinition manager = new RootBeanDefinition();
        manager.setFactoryBeanName(wanted);
        manager.setUniqueFactoryMethodName(BEAN);
        manager.setAutowireMode(AbstractBeanDefinition.AUTOWIRE_CONSTRUCTOR);
        registry.registerBeanDefinition(BEAN, manager);
    }
}
