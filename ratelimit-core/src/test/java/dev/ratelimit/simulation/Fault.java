package dev.ratelimit.simulation;

import org.jspecify.annotations.Nullable;

/** A stretch in which a node's network was in that state. With no state, the node was killed. */
record Fault(int node, Network.@Nullable State state, long from, long to) {
    boolean isKill() {
        return state == null;
    }

    @Override
    public String toString() {
        return "node " + node + " " + (isKill() ? "killed" : state) + " from " + Request.time(from) + " to "
                + Request.time(to);
    }
}
