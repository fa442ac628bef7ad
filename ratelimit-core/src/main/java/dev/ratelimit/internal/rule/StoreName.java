package dev.ratelimit.internal.rule;

/** Where counts can be kept. */
public enum StoreName {
    MEMORY("The in-memory store"),
    REDIS("Redis"),
    POSTGRES("PostgreSQL");

    private final String title;

    StoreName(String title) {
        this.title = title;
    }

    public String title() {
        return title;
    }
}
