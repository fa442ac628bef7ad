package dev.ratelimit.internal.shared;

import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.store.ChangeHost;
import java.time.Duration;

/** A store's side of the {@link Heartbeat}. */
public interface HeartbeatStore {
    /** Begins the id of a node that writes format 2. */
    String FORMAT_PREFIX = "2.";

    /**
     * What a beat finds.
     *
     * @param earlierNodes how many of the nodes have an id that doesn't begin with {@link #FORMAT_PREFIX}
     * @param witness when and by which node it was written, as {@code MILLIS:NODE}. One that is gone early shows that
     *     data was lost.
     */
    record Beat(int nodes, int earlierNodes, String witness, ChangeHost.Versions versions) {}

    StoreName store();

    /**
     * Notes that the node is alive, and writes a witness if there is none. It blocks, and throws if the store is
     * unavailable.
     */
    Beat beat(String nodeId, Duration life, Duration witnessLife);

    /** Follows the first beat that was answered, and then one in a minute or so. */
    default void inspect() {}
}
