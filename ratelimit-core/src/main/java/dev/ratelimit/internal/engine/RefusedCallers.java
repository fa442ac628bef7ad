package dev.ratelimit.internal.engine;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.store.Claim;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;

/** The callers that this node has refused lately, for an operator to see. */
public final class RefusedCallers {

    private static final int CAPACITY = 1_000;
    private static final Duration MEMORY = Duration.ofMinutes(10);

    public record Offender(String rule, Caller caller) {}

    private final Cache<Offender, LongAdder> refusals = Caffeine.newBuilder()
            .maximumSize(CAPACITY)
            .expireAfterAccess(MEMORY)
            .executor(Runnable::run)
            .build();

    void add(Claim claim) {
        refusals.get(new Offender(claim.rule().name(), claim.caller().brief()), offender -> new LongAdder())
                .increment();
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
