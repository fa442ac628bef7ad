package dev.ratelimit.autoconfigure;

import dev.ratelimit.autoconfigure.EngineConfiguration.Threads;
import dev.ratelimit.internal.aspect.LimitedMethods;
import dev.ratelimit.internal.aspect.LimitingInterceptor;
import dev.ratelimit.internal.aspect.MethodEntrance;
import dev.ratelimit.internal.aspect.RateLimitAspect;
import dev.ratelimit.internal.aspect.RunningStreams;
import dev.ratelimit.internal.origin.Origins;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.beans.factory.config.BeanDefinition;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Role;

/** The aspect behind the annotation. */
@Configuration(proxyBeanMethods = false)
final class AspectConfiguration {
    @Bean
    @Role(BeanDefinition.ROLE_INFRASTRUCTURE)
    @ConditionalOnMissingBean(name = "rateLimitAspect")
    static RateLimitAspect rateLimitAspect(BeanFactory beans) {
        return new RateLimitAspect(() -> new LimitingInterceptor(
                beans.getBean(LimitedMethods.class),
                beans.getBean(MethodEntrance.class),
                beans.getBean(Origins.class),
                beans.getBean(Threads.class).callbacks(),
                beans.getBean(RunningStreams.class)));
    }

    @Bean
    RunningStreams rateLimitRunningStreams(LimiterLifecycle lifecycle) {
        RunningStreams streams = new RunningStreams();
        lifecycle.whenClosing(streams::beginClosing);
        lifecycle.whenDrained(streams::settleAll);
        return streams;
    }
}
