package dev.ratelimit.sample;

import dev.ratelimit.AnchorResolver;
import java.time.Instant;
import java.util.Map;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Made-up subscriptions. An organisation that has none is billed by the calendar month. */
@Configuration(proxyBeanMethods = false)
class Subscriptions {

    private static final Map<String, Instant> STARTS = Map.of("acme", Instant.parse("2026-01-31T09:00:00Z"));

    @Bean
    AnchorResolver billingDays() {
        return request -> STARTS.get(request.getKey());
    }
}
