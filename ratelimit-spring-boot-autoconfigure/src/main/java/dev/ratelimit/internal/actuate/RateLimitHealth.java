package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.store.StoreStatus;
import java.util.Map;

/** Answers from known state. Boot 3 and 4 have their health types in different packages. */
public final class RateLimitHealth {
    private static final String BOOT_3_PACKAGE = "org.springframework.boot.actuate.health.";
    public static final String BOOT_3_INDICATOR = BOOT_3_PACKAGE + "HealthIndicator";
    public static final String BOOT_4_INDICATOR = "org.springframework.boot.health.contributor.HealthIndicator";

    private final StoreStatus store;
    private final String degradedStatus;

    public RateLimitHealth(StoreStatus store, String degradedStatus) {
        this.store = store;
        this.degradedStatus = degradedStatus;
    }

    public String status() {
        return store.degraded().getAsBoolean() ? degradedStatus : "UP";
    }

    public Map<String, Object> details() {
        return store.details();
    }
}
