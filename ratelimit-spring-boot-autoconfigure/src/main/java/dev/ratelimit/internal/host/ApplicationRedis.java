package dev.ratelimit.internal.host;

import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.container.ContainerImageMetadata;
import org.springframework.boot.context.properties.source.ConfigurationPropertyName;
import org.springframework.boot.context.properties.source.ConfigurationPropertySource;
import org.springframework.boot.context.properties.source.ConfigurationPropertySources;
import org.springframework.boot.context.properties.source.ConfigurationPropertyState;
import org.springframework.core.env.Environment;
import org.springframework.data.redis.connection.RedisConfiguration;
import org.springframework.data.redis.connection.RedisConnectionFactory;
import org.springframework.util.ClassUtils;

/** Tells a Redis that the application configured from Boot's default of localhost. It never asks a server. */
public final class ApplicationRedis {
    private static final String BOOT = "org.springframework.boot.";
    private static final List<String> SETTINGS = List.of(
            "url", "host", "port", "username", "password", "database", "cluster", "sentinel", "masterreplica", "ssl");
    private static final List<String> CONNECTION_DETAILS = List.of(
            BOOT + "data.redis.autoconfigure.DataRedisConnectionDetails",
            BOOT + "autoconfigure.data.redis.RedisConnectionDetails");

    private ApplicationRedis() {}

    public static boolean isConfigured(Environment environment, ConfigurableListableBeanFactory beans) {
        return hasProperties(environment)
                || Stream.concat(detailsTypes(beans), Stream.of(RedisConnectionFactory.class, RedisConfiguration.class))
                        .flatMap(type -> Stream.of(beans.getBeanNamesForType(type, true, false)))
                        .anyMatch(name -> !isBoots(name, beans));
    }

    /** Whether Testcontainers or Docker Compose has started a Redis for the application. */
    public static boolean isContainer(ConfigurableListableBeanFactory beans) {
        return detailsTypes(beans)
                .flatMap(type -> Stream.of(beans.getBeanNamesForType(type, true, false)))
                .anyMatch(name -> beans.containsBeanDefinition(name)
                        && ContainerImageMetadata.isPresent(beans.getBeanDefinition(name)));
    }

    private static Stream<Class<?>> detailsTypes(ConfigurableListableBeanFactory beans) {
        return CONNECTION_DETAILS.stream()
                .filter(name -> ClassUtils.isPresent(name, beans.getBeanClassLoader()))
                .map(name -> ClassUtils.resolveClassName(name, beans.getBeanClassLoader()));
    }

    static boolean hasProperties(Environment environment) {
        return SETTINGS.stream().anyMatch(setting -> isSet("spring.data.redis." + setting, environment));
    }

    /** Whether the property, or any below it, has a value. */
    public static boolean isSet(String property, Environment environment) {
        ConfigurationPropertyName name = ConfigurationPropertyName.of(property);
        for (ConfigurationPropertySource source : ConfigurationPropertySources.get(environment)) {
            if (source.getConfigurationProperty(name) != null
                    || source.containsDescendantOf(name) == ConfigurationPropertyState.PRESENT) {
                return true;
            }
        }
        return false;
    }

    static boolean isBoots(String name, ConfigurableListableBeanFactory beans) {
        String factory = beans.containsBeanDefinition(name)
                ? beans.getBeanDefinition(name).getFactoryBeanName()
                : null;
        return factory != null && factory.startsWith(BOOT);
    }
}
