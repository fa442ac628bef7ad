package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.format.Digests;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.store.BanBucket;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.InFlightBucket;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.time.MicroClock;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Turns a rule's limits into buckets, with the help of the features that the rule uses. */
public record Budgets(String namespace, ZoneId zone, List<Extension> extensions) {

    List<Extension> extensionsOf(Rule rule) {
        return extensions.stream()
                .filter(extension -> extension.appliesTo(rule))
                .toList();
    }

    /** A budget with no buckets is unlimited. */
    public Budget of(Rule rule, List<Limit> limits, Mode mode, RuleCounts counts) {
        List<LimitBucket> buckets = new ArrayList<>();
        Map<String, Integer> seenPerPeriod = new HashMap<>();

        for (Limit limit : limits) {
            int nth = seenPerPeriod.merge(limit.periodLabel(), 1, Integer::sum);
            String label = limit.periodLabel() + (nth == 1 ? "" : "-" + nth);
            Bucket.Kind kind = Bucket.Kind.of(rule.algorithm(), limit);
            String policy = limits.size() == 1 ? rule.name() : rule.name() + "-" + label;
            LimitBucket bucket =
                    LimitBucket.of(id(rule, kind, label), policy, kind, limit, MicroClock.micros(rule.maxWait()), zone);
            buckets.add(bucket);
        }
        List<Layer> layers = new ArrayList<>(0);
        for (Extension extension : extensionsOf(rule)) {
            buckets = extension.bucketsOf(rule, limits, buckets);
            Optional.ofNullable(extension.layerOf(rule)).ifPresent(layers::add);
        }
        if (limits.isEmpty()) {
            return Budget.of(
                    rule,
                    buckets,
                    null,
                    mode == Mode.SHADOW,
                    counts,
                    buckets.isEmpty() ? List.of(Unlimited.LAYER) : List.of());
        }
        boolean shadow = mode == Mode.SHADOW;
        // A shadow rule's ban has its own id, so that a ban that was earned in shadow is never enforced.
        BanBucket ban = rule.ban().isZero()
                ? null
                : new BanBucket(id(rule, Bucket.Kind.BAN, shadow ? "shadow" : ""), MicroClock.micros(rule.ban()));
        InFlightBucket inFlight = rule.countsRejections() || (ban != null && rule.countsOutcome())
                ? new InFlightBucket(id(rule, Bucket.Kind.MARKS, ""), rule.countsRejections())
                : null;
        return Budget.of(rule, buckets, inFlight, ban, shadow, counts, List.copyOf(layers));
    }

    /** Holds back the rule's outgoing calls for so long. */
    public BanBucket pause(Rule rule, long micros) {
        return new BanBucket(id(rule, Bucket.Kind.BAN, "pause"), micros);
    }

    private String id(Rule rule, Bucket.Kind kind, String label) {
        return idOf(namespace, rule, kind, label);
    }

    /** Part of the stored format. */
    public static String idOf(String namespace, Rule rule, Bucket.Kind kind, String label) {
        return Digests.of(namespace + "\n" + rule.id() + "\n" + kind.name() + "\n" + label, Digests.BUCKET_CHARS);
    }
}
