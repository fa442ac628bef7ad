package dev.ratelimit.internal.store;

import java.util.List;
import java.util.Map;

/**
 * The overrides in format 1, which is all that a node of the first release reads and writes. Each method blocks, and may
 * throw {@link StoreUnavailableException}.
 */
public interface OverrideStore {

    /** {@code endsAtMillis} is since the epoch, or zero if it stands. */
    record Value(String text, long endsAtMillis) {}

    /** {@code version} is the one that the heartbeat carries, and is empty if nothing is stored. */
    record Contents(String version, Map<String, Value> byName) {}

    /** It includes those that have ended. */
    Contents readOverrides();

    void writeOverrides(Map<String, Value> values, List<String> removed);
}
