package dev.ratelimit.internal.gateway;

import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rulebook.Rulebook;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.cloud.gateway.server.mvc.config.GatewayMvcProperties;
import org.springframework.cloud.gateway.server.mvc.config.GatewayMvcPropertiesBeanDefinitionRegistrar;
import org.springframework.cloud.gateway.server.mvc.config.RouteProperties;
import org.springframework.core.env.Environment;

/**
 * Checks the rules that the Spring MVC gateway's routes name, each time that it builds them. That gateway would answer
 * every request with an error after a failed refresh, so this hands it the old routes instead.
 */
public final class ServletRouteCheck implements BeanPostProcessor {
    private static final Log LOG = LogFactory.getLog(ServletRouteCheck.class);

    private final Environment environment;
    private final Supplier<Rulebook> rulebook;
    private volatile @Nullable Object lastGood;

    public ServletRouteCheck(Environment environment, Supplier<Rulebook> rulebook) {
        this.environment = environment;
        this.rulebook = rulebook;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        if (!(bean instanceof GatewayMvcPropertiesBeanDefinitionRegistrar.RouterFunctionHolder)
                || AopUtils.isAopProxy(bean)) {
            return bean;
        }
        GatewayMvcProperties routes =
                Binder.get(environment).bindOrCreate(GatewayMvcProperties.PREFIX, GatewayMvcProperties.class);
        try {
            routes.getRoutes().forEach(route -> check(route.getId(), route));
            routes.getRoutesMap().forEach(this::check);
        } catch (InvalidSettingException e) {
            Object old = lastGood;
            if (old == null) {
                throw e;
            }
            LOG.error("The gateway's old routes stay in force. " + e.getMessage());
            return old;
        }
        lastGood = bean;
        return bean;
    }

    private void check(@Nullable String id, RouteProperties route) {
        route.getFilters().stream()
                .filter(filter -> RouteRule.FILTER.equalsIgnoreCase(filter.getName()))
                .forEach(filter ->
                        RouteRule.check(id, String.join(",", filter.getArgs().values()), rulebook.get()));
    }
}
