package dev.ratelimit.testing;

/** For tests that must pass on every store. */
public enum StoreKind {
    MEMORY,
    REDIS,
    POSTGRES;

    public NodeBuilder withRules(String rules) {
        NodeBuilder node = Node.withRules(rules);
        return switch (this) {
            case MEMORY -> node.set("ratelimit.store=memory");
            case REDIS -> node.redis(SharedRedis.URL).set("ratelimit.store=redis");
            case POSTGRES -> node.set("ratelimit.store=postgres", "ratelimit.postgres.url=" + SharedPostgres.SQL.url());
        };
    }
}
