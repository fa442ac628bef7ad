package dev.ratelimit.testing;

/** For tests that must pass on both stores. */
public enum StoreKind {
    MEMORY,
    REDIS;

    public NodeBuilder withRules(String rules) {
        NodeBuilder node = Node.withRules(rules);
        return this == MEMORY ? node.set("ratelimit.store=memory") : node.redis(SharedRedis.URL);
    }
}
