package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.ShareBucket;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * How a rule's limit is divided when it is not enough for everyone.
 *
 * @param sharedBy null if callers are not told apart
 * @param weights by lower-case plan
 */
public record Sharing(@Nullable KeyPart sharedBy, Map<String, Integer> weights, Priority critical, Priority low)
        implements ShareBucket.Source {
    public static final int MAX_WEIGHT = 100;

    /** Tells whether a method and a path are on one of a priority's routes. */
    @FunctionalInterface
    public interface RouteTest {
        boolean covers(String method, String path);
    }

    /**
     * The calls of one priority.
     *
     * @param entries as they were written
     * @param plans in lower case
     * @param routes null if it names none
     */
    public record Priority(
            List<String> entries,
            Set<String> plans,
            @Nullable RouteTest routes) {}

    @Override
    public ShareBucket beside(LimitBucket whole, Member member) {
        return FairBucket.beside(whole, member);
    }

    @Override
    public boolean readsPlan() {
        return !weights.isEmpty() || !critical.plans().isEmpty() || !low.plans().isEmpty();
    }

    @Override
    public Map<String, Object> describe() {
        return Map.of(
                "fairBy",
                Objects.toString(sharedBy, ""),
                "weights",
                new TreeMap<>(weights),
                "priorities",
                new TreeMap<>(Map.of("critical", critical.entries(), "low", low.entries())));
    }
}
