package dev.ratelimit.internal.redis.transport;

import static java.util.Objects.requireNonNull;

import org.springframework.data.redis.connection.RedisNode;

record Address(String host, int port) {

    static Address of(RedisNode node) {
        return new Address(requireNonNull(node.getHost()), requireNonNull(node.getPort()));
    }

    @Override
    public String toString() {
        return host + ":" + port;
    }
}
