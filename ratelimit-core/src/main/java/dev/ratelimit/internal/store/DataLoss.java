package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.StoreName;
import dev.ratelimit.internal.rule.Warnings;
import java.util.concurrent.atomic.LongAdder;

/** Counts the ways in which a store has forgotten, and warns of each once. */
public record DataLoss(Warnings warnings, LongAdder evictions, LongAdder resets) {
    public DataLoss(Warnings warnings) {
        this(warnings, new LongAdder(), new LongAdder());
    }

    public void evicted() {
        evictions.increment();
        warnings.raise(
                "full memory",
                () ->
                        "The in-memory store is full and has dropped counts, so some callers are served more than their limit."
                                + " Raise ratelimit.memory.capacity, or use sliding-window in place of a long sliding-log.");
    }

    public void reset(StoreName store) {
        resets.increment();
        warnings.raise(
                "lost data",
                store.name(),
                () -> store == StoreName.POSTGRES
                        ? "PostgreSQL has lost the limiter's rows, so quotas have started afresh, and bans and perhaps overrides, blocks and past traffic are gone. Its tables were emptied or"
                                + " dropped, or this is another database. Leave the ratelimit_ tables out of whatever did that."
                        : "Redis has lost its data, so quotas have started afresh, and bans, overrides, blocks and past traffic are gone. It was"
                                + " flushed, restarted empty or has evicted keys. Turn on its persistence and set maxmemory-policy noeviction, or give the"
                                + " limiter a Redis of its own with ratelimit.redis.url.");
    }
}
