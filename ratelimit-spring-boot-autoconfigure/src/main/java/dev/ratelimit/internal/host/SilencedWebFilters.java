package dev.ratelimit.internal.host;

import dev.ratelimit.internal.rule.InvalidSettingException;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnWebApplication;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/**
 * The starter for Spring MVC turns a WebFlux application into a servlet one. Its {@code WebFilter}s then never run, and
 * one of them may be what checks the login.
 */
@ConditionalOnWebApplication(type = ConditionalOnWebApplication.Type.SERVLET)
public final class SilencedWebFilters implements BeanFactoryPostProcessor {
    private static final String CHOICE = "spring.main.web-application-type";
    private static final List<String> TYPES = List.of(
            "org.springframework.web.server.WebFilter",
            "org.springframework.security.web.server.SecurityWebFilterChain");
    private static final List<String> LIBRARIES = List.of("org.springframework.", "org.springdoc.");

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        ClassLoader loader = beans.getBeanClassLoader();
        if (!ClassUtils.isPresent("org.springframework.web.reactive.DispatcherHandler", loader)
                || beans.getBean(Environment.class).containsProperty(CHOICE)) {
            return;
        }
        List<String> own = TYPES.stream()
                .filter(type -> ClassUtils.isPresent(type, loader))
                .flatMap(type ->
                        Stream.of(beans.getBeanNamesForType(ClassUtils.resolveClassName(type, loader), true, false)))
                .filter(name -> isTheApplications(name, beans))
                .toList();
        if (!own.isEmpty()) {
            throw new InvalidSettingException(
                    "This application runs on Spring MVC, which ratelimit-spring-boot-starter brings, so its WebFlux filters "
                            + own + " would never run.",
                    "Depend on dev.ratelimit:ratelimit-spring-boot-starter-core instead. If it is meant to run on Spring MVC, set "
                            + CHOICE + "=servlet.");
        }
    }

    private static boolean isTheApplications(String name, ConfigurableListableBeanFactory beans) {
        String factory = beans.containsBeanDefinition(name)
                ? beans.getBeanDefinition(name).getFactoryBeanName()
                : null;
        Class<?> declarer = beans.getType(factory == null ? name : factory, false);
        return declarer == null
                || declarer.isInterface()
                || LIBRARIES.stream().noneMatch(declarer.getName()::startsWith);
    }
}
