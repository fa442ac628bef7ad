package dev.ratelimit.internal.store;

import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * What the changes at run time need of the store that keeps them.
 *
 * @param formatOne null unless other nodes share the store
 * @param announced gives the versions that the latest heartbeat has brought, once, and otherwise null
 * @param earlierNodes how many nodes of the first release are running
 */
public record ChangeHost(
        ChangeStore store,
        @Nullable OverrideStore formatOne,
        Supplier<@Nullable Versions> announced,
        IntSupplier earlierNodes) {

    /** The {@link ChangeStore}'s head, and the version of the overrides in format 1. Each is empty if there is none. */
    public record Versions(String head, String formatOne) {}

    /** For a store that only this node uses. */
    public static ChangeHost ofOneNode(ChangeStore store) {
        return new ChangeHost(store, null, () -> null, () -> 0);
    }
}
