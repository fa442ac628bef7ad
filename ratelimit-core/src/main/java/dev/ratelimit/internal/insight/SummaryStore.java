package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.store.StoreUnavailableException;
import java.time.Duration;
import java.util.List;

/**
 * Where nodes leave their summaries of traffic for one another. Each method blocks, and throws
 * {@link StoreUnavailableException}.
 */
public interface SummaryStore {

    /** One minute or hour of one rule. */
    record Slot(String ruleTag, String name) {}

    @SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares it.
    record Item(Slot slot, byte[] summary, Duration life) {}

    /** Replaces what this node has left there before. */
    void put(String node, List<Item> items);

    /** One for each node. */
    List<byte[]> read(Slot slot);

    /** Gives those of one rule's slots that hold anything. */
    List<Slot> stored(List<Slot> slots);

    /** Does nothing if the summary's node has written another since it was read. */
    void replace(Slot slot, byte[] read, byte[] changed);
}
