package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.BucketAdmin;
import dev.ratelimit.internal.store.FoundCaller;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Clears the counts and bans of a caller who is named. One part of a key of several names all callers who have that
 * part. Each method blocks, and throws {@link StoreUnavailableException}.
 */
public record Resets(Rulebook rulebook, Callers callers, BudgetSelector budgets, BucketAdmin admin) {

    /** Gives those whose key has the named one as a part. If there are {@link FoundCaller#MAX}, there may be more. */
    public List<FoundCaller> callersWith(ActiveRule rule, Caller named) {
        boolean mayBePart = named.parts().size() == 1
                && rulebook.keysOf(rule.rule()).stream().anyMatch(key -> key.size() > 1);
        return mayBePart
                ? admin.stores()
                        .of(rule.rule())
                        .callersWith(rule.rule(), named.parts().get(0))
                : List.of();
    }

    /**
     * Clears under every plan. Slots stay, since their work is still running, and so does an extension's counter.
     *
     * @param plan what a resolver is told, if it asks
     * @return as {@link #callersWith}
     */
    public List<FoundCaller> clear(ActiveRule rule, Caller named, @Nullable String plan, boolean banOnly) {
        // First, so that this node's own count is cleared even if the store is away.
        clear(rule, List.of(new FoundCaller(named, null)), plan, banOnly);
        List<FoundCaller> found = callersWith(rule, named);
        clear(rule, found, plan, banOnly);
        return found;
    }

    /** The ids of the buckets that {@link #clear} clears, by the callers' digests. It leaves out callers who have none. */
    public Map<String, Set<String>> bucketsOf(ActiveRule rule, List<FoundCaller> all, boolean banOnly) {
        Map<String, Set<String>> ids = new HashMap<>();
        bucketsByCaller(rule, all, null, banOnly)
                .forEach((caller, buckets) ->
                        buckets.forEach(bucket -> ids.computeIfAbsent(caller.digest(), any -> new HashSet<>())
                                .add(bucket.id())));
        return ids;
    }

    /** Clears just these callers. */
    public void clear(ActiveRule rule, List<FoundCaller> all) {
        clear(rule, all, null, false);
    }

    private void clear(ActiveRule rule, List<FoundCaller> all, @Nullable String plan, boolean banOnly) {
        admin.clear(rule.rule(), bucketsByCaller(rule, all, plan, banOnly));
    }

    private Map<Caller, List<Bucket>> bucketsByCaller(
            ActiveRule rule, List<FoundCaller> all, @Nullable String plan, boolean banOnly) {
        Map<Caller, List<Bucket>> byCaller = new HashMap<>();
        for (FoundCaller found : all) {
            Map<String, Bucket> byId = new HashMap<>();
            Stream.of(
                            byCaller.getOrDefault(found.caller(), List.of()),
                            budgets.countsOf(rule, found.caller(), plan),
                            ratesOf(rule, found.limits()).toList())
                    .flatMap(List::stream)
                    .filter(bucket -> !banOnly || bucket instanceof BanBucket)
                    .forEach(bucket -> byId.putIfAbsent(bucket.id(), bucket));
            byCaller.put(found.caller(), List.copyOf(byId.values()));
        }
        return byCaller;
    }

    private static Stream<Bucket> ratesOf(ActiveRule rule, @Nullable String limits) {
        try {
            return limits == null
                    ? Stream.empty()
                    : rule.custom().apply(limits).buckets().stream().filter(RateBucket.class::isInstance);
        } catch (InvalidSettingException changed) {
            // The rule can't have those limits any more, so what was counted under them is without effect.
            return Stream.empty();
        }
    }
}
