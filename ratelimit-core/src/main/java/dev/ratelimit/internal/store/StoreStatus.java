package dev.ratelimit.internal.store;

import java.util.LinkedHashMap;
import java.util.List;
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
 * @param region null unless shares move
 */
public record StoreStatus(
        String store,
        BooleanSupplier degraded,
        IntSupplier instances,
        Supplier<@Nullable String> problem,
        @Nullable Region region,
        Map<String, BooleanSupplier> degradedByStore) {

    /** Of one store. */
    public StoreStatus(
            String store,
            BooleanSupplier degraded,
            IntSupplier instances,
            Supplier<@Nullable String> problem,
            @Nullable Region region) {
        this(store, degraded, instances, problem, region, Map.of(store, degraded));
    }

    /** How this region stands with the others. */
    public interface Region {
        /** Whether the coordinator or a region has not been heard from lately. */
        boolean isStale();

        /** The regions with no fresh report. */
        List<String> silent();

        /** The weights of each region that has others than ours. */
        Map<String, String> disagreeing();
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
        if (region != null) {
            details.put("sharesStale", region.isStale());
            details.put("silentRegions", region.silent());
            details.put("disagreeingRegions", region.disagreeing());
        }
        return details;
    }
}
