package dev.ratelimit.internal.store;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What is known about the store without asking it.
 *
 * @param problem a fault that an operator must put right, with its fix
 * @param moreDetails what features outside the core add to health
 */
public record StoreStatus(
        String store,
        BooleanSupplier degraded,
        IntSupplier instances,
        Supplier<@Nullable String> problem,
        Supplier<Map<String, Object>> moreDetails,
        Map<String, BooleanSupplier> degradedByStore) {

    /** Of one store. */
    public StoreStatus(
            String store, BooleanSupplier degraded, IntSupplier instances, Supplier<@Nullable String> problem) {
        this(store, degraded, instances, problem, Map::of, Map.of(store, degraded));
    }

    public Map<String, Object> details() {
        Map<String, Object> details = new LinkedHashMap<>();
        details.put("store", store);
        details.put("degraded", degraded.getAsBoolean());
        if (degradedByStore.size() > 1) {
            details.put(
                    "degradedStores",
                    degradedByStore.entrySet().stream()
                            .filter(each -> each.getValue().getAsBoolean())
                            .map(Map.Entry::getKey)
                            .sorted()
                            .toList());
        }
        details.put("instances", instances.getAsInt());
        Optional.ofNullable(problem.get()).ifPresent(text -> details.put("problem", text));
        details.putAll(moreDetails.get());
        return details;
    }
}
