package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.StoreName;
import java.util.Map;
import java.util.stream.Stream;

/** The global store, and those that rules may name in its place. */
public record Stores(Store global, Map<StoreName, Store> byName) {
    public Stores(Store only) {
        this(only, Map.of());
    }

    public Store of(Rule rule) {
        return rule.store() == null ? global : requireNonNull(byName.get(rule.store()));
    }

    public void drop(ResetCallers reset) {
        Stream.concat(Stream.of(global), byName.values().stream()).distinct().forEach(store -> store.drop(reset));
    }
}
