package dev.ratelimit.autoconfigure;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimiter;
import java.lang.reflect.Method;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.aot.AotDetector;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.beans.factory.support.BeanDefinitionRegistryPostProcessor;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.context.ApplicationContextInitializer;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Conditional;
import org.springframework.context.annotation.Import;

/** Conditions are not asked again after AOT processing. So the limiter is always built in, and is taken out here if it is off. */
final class AheadOfTimeSwitch implements ApplicationContextInitializer<ConfigurableApplicationContext> {
    private static final List<String> PACKAGES = List.of("dev.ratelimit.autoconfigure.", "dev.ratelimit.internal.");

    @Override
    public void initialize(ConfigurableApplicationContext context) {
        if (AotDetector.useGeneratedArtifacts() && !RateLimitAutoConfiguration.isOn(context.getEnvironment())) {
            context.addBeanFactoryPostProcessor(
                    (BeanDefinitionRegistryPostProcessor) registry -> switchOff(registry, context.getBeanFactory()));
        }
    }

    private static void switchOff(BeanDefinitionRegistry registry, ConfigurableListableBeanFactory beans) {
        RateLimitAutoConfiguration off = new RateLimitAutoConfiguration();
        for (String name : registry.getBeanDefinitionNames()) {
            if (registry.getBeanDefinition(name) instanceof RootBeanDefinition definition
                    && needsTheLimiter(definition)) {
                registry.removeBeanDefinition(name);
                Class<?> type = definition.getResolvableType().toClass();
                if (type == RateLimiter.class || type == Billing.class) {
                    beans.registerSingleton(
                            name,
                            type == Billing.class ? off.rateLimitBillingSwitchedOff() : off.rateLimitSwitchedOff());
                }
            }
        }
    }

    private static boolean needsTheLimiter(RootBeanDefinition definition) {
        Method factory = definition.getResolvedFactoryMethod();
        Class<?> declarer = factory != null
                ? factory.getDeclaringClass()
                : definition.getResolvableType().toClass();
        if (factory != null
                && factory.isAnnotationPresent(Conditional.class)
                && List.of(factory.getAnnotation(Conditional.class).value())
                        .contains(RateLimitAutoConfiguration.IsOn.class)) {
            return true;
        }
        return PACKAGES.stream().anyMatch(declarer.getName()::startsWith)
                && Stream.of(RateLimitAutoConfiguration.class
                                .getAnnotation(Import.class)
                                .value())
                        .noneMatch(declarer.getNestHost()::equals);
    }
}
