package dev.ratelimit.internal.host;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.beans.factory.annotation.AnnotatedBeanDefinition;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.ClassPathScanningCandidateComponentProvider;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.io.UrlResource;
import org.springframework.core.io.support.PropertiesLoaderUtils;
import org.springframework.core.io.support.SpringFactoriesLoader;
import org.springframework.core.type.classreading.MetadataReader;
import org.springframework.util.ClassUtils;

/**
 * Spring Data counts its modules on the classpath, and with two it drops each repository whose entity has no store's
 * annotation. So for an application that keeps no entity in Redis, the module that the starter brings is hidden from
 * that count while the configuration is read.
 */
final class HostRepositories implements ApplicationContextInitializer<ConfigurableApplicationContext> {
    private static final String SWITCH = "spring.data.redis.repositories.enabled";
    private static final String MODULE_KEY =
            "org.springframework.data.repository.core.support.RepositoryFactorySupport";
    private static final List<String> SIGNS = List.of(
            "org.springframework.data.redis.core.RedisHash",
            "org.springframework.data.map.repository.config.EnableMapRepositories",
            "org.springframework.data.redis.repository.configuration.EnableRedisRepositories");

    @Override
    public void initialize(ConfigurableApplicationContext context) {
        ClassLoader original = requireNonNull(context.getClassLoader());
        context.addBeanFactoryPostProcessor(new BeanDefinitionRegistryPostProcessor() {
            @Override
            public void postProcessBeanDefinitionRegistry(BeanDefinitionRegistry registry) {
                ConfigurableEnvironment environment = context.getEnvironment();
                boolean mayHaveOwn =
                        environment.getProperty(SWITCH, Boolean.class, ApplicationRedis.hasProperties(environment));
                if (!mayHaveOwn && hasAnotherModule(original) && !usesRedisRepositories(registry, context)) {
                    environment
                            .getPropertySources()
                            .addLast(new MapPropertySource("ratelimitRepositories", Map.of(SWITCH, "false")));
                    context.setClassLoader(new WithoutRedisModule(original));
                }
            }

            @Override
            public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
                if (context.getClassLoader() instanceof WithoutRedisModule) {
                    context.setClassLoader(original);
                }
            }
        });
    }

    private static boolean hasAnotherModule(ClassLoader loader) {
        return loader.resources(SpringFactoriesLoader.FACTORIES_RESOURCE_LOCATION)
                .map(HostRepositories::moduleIn)
                .anyMatch(module -> !module.isEmpty() && !isRedis(module));
    }

    private static String moduleIn(URL factories) {
        try {
            return PropertiesLoaderUtils.loadProperties(new UrlResource(factories))
                    .getProperty(MODULE_KEY, "");
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Spring Data Redis stands on the key-value module, which counts as one more. */
    private static boolean isRedis(String module) {
        return module.startsWith("org.springframework.data.redis.")
                || module.startsWith("org.springframework.data.keyvalue.");
    }

    /** Looks under the application's own classes, which are all that is registered this early. */
    private static boolean usesRedisRepositories(
            BeanDefinitionRegistry registry, ConfigurableApplicationContext context) {
        ClassPathScanningCandidateComponentProvider scanner =
                new ClassPathScanningCandidateComponentProvider(false, context.getEnvironment()) {
                    @Override
                    protected boolean isCandidateComponent(MetadataReader type) {
                        return SIGNS.stream().anyMatch(type.getAnnotationMetadata()::isAnnotated);
                    }

                    @Override
                    protected boolean isCandidateComponent(AnnotatedBeanDefinition definition) {
                        return true;
                    }
                };
        scanner.setResourceLoader(context);
        return Stream.of(registry.getBeanDefinitionNames())
                .map(registry::getBeanDefinition)
                .flatMap(definition -> definition instanceof AnnotatedBeanDefinition annotated
                        ? Stream.of(annotated.getMetadata().getClassName())
                        : Stream.empty())
                .map(ClassUtils::getPackageName)
                .distinct()
                .anyMatch(root -> !scanner.findCandidateComponents(root).isEmpty());
    }

    private static final class WithoutRedisModule extends ClassLoader {
        WithoutRedisModule(ClassLoader parent) {
            super(parent);
        }

        @Override
        public Enumeration<URL> getResources(String name) throws IOException {
            return name.equals(SpringFactoriesLoader.FACTORIES_RESOURCE_LOCATION)
                    ? Collections.enumeration(Collections.list(super.getResources(name)).stream()
                            .filter(url -> !isRedis(moduleIn(url)))
                            .toList())
                    : super.getResources(name);
        }
    }
}
