package dev.ratelimit.internal.adaptive.wiring;

import dev.ratelimit.internal.adaptive.AdaptivePools;
import dev.ratelimit.internal.adaptive.AdaptiveReader;
import dev.ratelimit.internal.settings.Settings;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Clock;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Adaptive limits. */
@Configuration(proxyBeanMethods = false)
@Import(AdaptiveReader.class)
public final class AdaptiveConfiguration {
    /** Latency is real time, unless all limits were put on the application's clock. */
    @Bean
    AdaptivePools rateLimitAdaptivePools(
            Settings settings, ObjectProvider<Clock> clocks, ConfigurableApplicationContext context) {
        Clock own = settings.typed().redis().usesApplicationClock() ? clocks.getIfUnique() : null;
        ServerThreads threads = new ServerThreads();
        context.addApplicationListener(threads);
        return new AdaptivePools(own == null ? MicroClock.monotonic() : MicroClock.of(own), threads);
    }
}
