package dev.ratelimit.internal.store;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A feature that adds its own problem and details to the health endpoint. */
public interface HealthSource {
    /** A fault that an operator must put right, with its fix. */
    @Nullable
    String problem();

    default Map<String, Object> details() {
        return Map.of();
    }
}
