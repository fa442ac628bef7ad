package dev.ratelimit.internal.store;

import java.util.function.BooleanSupplier;
import java.util.function.IntSupplier;

/** What is known about the store without asking it. */
public record StoreStatus(String store, BooleanSupplier degraded, IntSupplier instances) {

    public static StoreStatus memory() {
        return new StoreStatus("memory", () -> false, () -> 1);
    }
}
