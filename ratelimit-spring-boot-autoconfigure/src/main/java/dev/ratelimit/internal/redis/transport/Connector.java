package dev.ratelimit.internal.redis.transport;

/** Finds and connects to the server behind one shard. Called off the request path, so it may block. */
@FunctionalInterface
interface Connector {

    Connection connect();

    /** Whether the shard's server is no longer the one last connected to. */
    default boolean hasMoved() {
        return false;
    }
}
