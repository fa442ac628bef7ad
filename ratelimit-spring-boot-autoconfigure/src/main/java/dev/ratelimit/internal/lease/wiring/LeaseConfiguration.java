package dev.ratelimit.internal.lease.wiring;

import dev.ratelimit.internal.lease.LeasedRule;
import dev.ratelimit.internal.lease.Leases;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.stores.LimiterLifecycle;
import dev.ratelimit.internal.stores.OpenStore;
import dev.ratelimit.internal.stores.OpenStores;
import java.util.IdentityHashMap;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;

/** Leases, on each store that nodes share. */
@Configuration(proxyBeanMethods = false)
@Import(LeasedRule.Reader.class)
public final class LeaseConfiguration {
    @Bean
    Leases.OfStores rateLimitLeases(OpenStores stores, LimiterLifecycle lifecycle) {
        IdentityHashMap<OpenStore, Leases> byStore = new IdentityHashMap<>();
        for (OpenStore open : stores.byName().values()) {
            if (open.store() instanceof SharedStore shared) {
                byStore.put(
                        open,
                        lifecycle.run(new Leases(
                                shared, open.intervalClock(), open.status().instances())));
            }
        }
        return new Leases.OfStores(rule -> byStore.get(stores.of(rule)));
    }
}
