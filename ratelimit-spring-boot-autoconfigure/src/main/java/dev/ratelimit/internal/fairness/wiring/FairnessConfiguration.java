package dev.ratelimit.internal.fairness.wiring;

import dev.ratelimit.internal.fairness.FairShares;
import dev.ratelimit.internal.fairness.SharingReader;
import dev.ratelimit.internal.host.Host;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Fair shares and priorities. */
@Configuration(proxyBeanMethods = false)
@Import(FairShares.class)
public final class FairnessConfiguration {
    @Bean
    SharingReader rateLimitSharingReader() {
        return new SharingReader(routes -> Host.HAS_WEB ? PriorityRoutes.of(routes) : null);
    }
}
