package dev.ratelimit.internal.host;

import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.core.env.Environment;

/** The starter brings Boot's Redis indicator with it, which would turn an application that has no Redis of its own DOWN. */
public final class BootRedisHealth implements BeanFactoryPostProcessor {

    private static final String BEAN = "redisHealthContributor";
    private static final String SWITCH = "management.health.redis.enabled";

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        Environment environment = beans.getBean(Environment.class);
        if (ApplicationRedis.isBoots(BEAN, beans)
                && !environment.containsProperty(SWITCH)
                && !ApplicationRedis.isConfigured(environment, beans)) {
            ((BeanDefinitionRegistry) beans).removeBeanDefinition(BEAN);
        }
    }
}
