package dev.ratelimit.autoconfigure;

import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.support.BeanDefinitionRegistry;
import org.springframework.core.env.Environment;

/** The starter brings Boot's Redis indicator with it, which would turn an application that has no Redis DOWN. */
final class BootRedisHealth implements BeanFactoryPostProcessor {
    private static final Log LOG = LogFactory.getLog(BootRedisHealth.class);
    private static final String BEAN = "redisHealthContributor";
    private static final String SWITCH = "management.health.redis.enabled";

    @Override
    public void postProcessBeanFactory(ConfigurableListableBeanFactory beans) {
        Environment environment = beans.getBean(Environment.class);
        if (!ApplicationRedis.isBoots(BEAN, beans) || environment.containsProperty(SWITCH)) {
            return;
        }
        if (ApplicationRedis.isConfigured(environment, beans)) {
            LOG.info(
                    "Boot's Redis health indicator reports DOWN while Redis is away. If only rate limiting uses Redis, set "
                            + SWITCH + "=false.");
        } else {
            ((BeanDefinitionRegistry) beans).removeBeanDefinition(BEAN);
        }
    }
}
