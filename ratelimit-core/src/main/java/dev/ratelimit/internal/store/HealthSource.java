package dev.ratelimit.internal.store;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Something beside the stores that has a word in health. */
public interface HealthSource {
    /** A fault that an operator must put right, with its fix. */
    @Nullable
    String problem();

    default Map<String, Object> details() {
        return Map.of();
    }
}
