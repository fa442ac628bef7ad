package dev.ratelimit.internal.fairness;

import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.ShareBucket;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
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
     * @param test null if it names no route
     */
    public record Priority(
            List<String> entries,
            Set<String> plans,
            List<Route> routes,
            @Nullable RouteTest test) {}

    @Override
    public ShareBucket beside(LimitBucket whole, Member member) {
        return FairBucket.beside(whole, member);
    }

    @Override
    public List<Route> routes() {
        return Stream.concat(critical.routes().stream(), low.routes().stream()).toList();
    }

    @Override
    public List<String> plans() {
        Stream<String> heaviestFirst = weights.keySet().stream()
                .sorted()
                .sorted(Comparator.comparing(weights::get).reversed());
        return Stream.of(
                        critical.plans().stream().sorted(),
                        heaviestFirst,
                        low.plans().stream().sorted())
                .flatMap(names -> names)
                .toList();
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
