package dev.ratelimit.internal.redis.transport;

/** Finds and connects to the server behind one shard. Called off the request path, so it may block. */
@FunctionalInterface
interface Connector {

    Connection connect();

    /** Whether the shard's server is no longer the one that this connection leads to. Asks nobody. */
    default boolean hasMoved(Connection connection) {
        return false;
    }
}
