package dev.ratelimit.internal.engine;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.LongAdder;

/** The callers that this node has refused lately, for an operator to see. */
public final class RefusedCallers {

    private static final int CAPACITY = 1_000;
    private static final Duration MEMORY = Duration.ofMinutes(10);
    private static final long NEWCOMER_GAP_NANOS = 20_000;

    public record Offender(String rule, Caller caller) {}

    private final Cache<Offender, LongAdder> refusals = Caffeine.newBuilder()
            .expireAfterAccess(MEMORY)
            .executor(Runnable::run)
            .build();

    // Races only let one more newcomer in.
    private volatile long lastNewcomerNanos = System.nanoTime();

    void add(Claim claim) {
        Offender offender = new Offender(claim.rule().name(), claim.caller().brief());
        LongAdder count = refusals.getIfPresent(offender);
        if (count == null && takesNewcomer()) {
            makeRoom();
            count = refusals.get(offender, same -> new LongAdder());
        }
        if (count != null) {
            count.increment();
        }
    }

    /** Making room costs more than a refusal does, so a flood is sampled. Whoever is refused often still gets in. */
    private boolean takesNewcomer() {
        long now = System.nanoTime();
        if (refusals.estimatedSize() >= CAPACITY && now - lastNewcomerNanos < NEWCOMER_GAP_NANOS) {
            return false;
        }
        lastNewcomerNanos = now;
        return true;
    }

    /** The least refused half goes. The cache's own eviction would favour recent callers over heavy ones. */
    private synchronized void makeRoom() {
        if (refusals.estimatedSize() >= 2 * CAPACITY) {
            top(Integer.MAX_VALUE).stream().skip(CAPACITY).forEach(entry -> refusals.invalidate(entry.getKey()));
        }
    }

    public void forget(Set<String> digests) {
        refusals.asMap()
                .keySet()
                .removeIf(offender -> digests.contains(offender.caller().digest()));
    }

    /** The most refused first. */
    public List<Map.Entry<Offender, Long>> top(int howMany) {
        return refusals.asMap().entrySet().stream()
                .map(entry -> Map.entry(entry.getKey(), entry.getValue().sum()))
                .sorted(Map.Entry.<Offender, Long>comparingByValue().reversed())
                .limit(howMany)
                .toList();
    }
}
