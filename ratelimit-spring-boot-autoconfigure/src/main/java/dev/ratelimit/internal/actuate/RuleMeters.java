package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.store.Verdict;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/**
 * The counters of each rule. A meter takes about a kilobyte and a rule has a dozen, so only the first rules get theirs at
 * once. Each further counter is registered within a second of its first count.
 */
final class RuleMeters {
    private static final int EAGER_RULES = 250;

    private record Name(String meter, Tags tags) {}

    private final MeterRegistry registry;
    private final List<Verdict.Source> sources;
    private final Map<String, RuleCounts> waiting = new ConcurrentHashMap<>();
    private final Set<Name> registered = ConcurrentHashMap.newKeySet();
    private int rules;

    RuleMeters(MeterRegistry registry, boolean usesPostgres) {
        this.sources = Stream.of(Verdict.Source.values())
                .filter(source -> usesPostgres || source != Verdict.Source.POSTGRES)
                .toList();
        this.registry = registry;
    }

    /** Called under the rulebook's lock. Returns true if the rule's counters are left for later. */
    boolean add(String rule, RuleCounts counts) {
        if (++rules <= EAGER_RULES) {
            register(rule, counts, 0);
            return false;
        }
        waiting.put(rule, counts);
        return true;
    }

    void registerCounted() {
        waiting.forEach((rule, counts) -> {
            if (!counts.isUnused()) {
                register(rule, counts, 1);
            }
        });
    }

    /** Registers the counters that have reached {@code least}. */
    private void register(String rule, RuleCounts counts, long least) {
        Tags ofRule = Tags.of("rule", rule);
        for (RuleCounts.Outcome outcome : RuleCounts.Outcome.values()) {
            Name name = new Name("ratelimit.decisions", ofRule.and("outcome", Text.spell(outcome)));
            counter(name, "Decisions by outcome", counts, all -> all.of(outcome), least);
        }
        counter(
                new Name("ratelimit.resolver.failures", ofRule),
                "Times that the LimitResolver threw or gave no limit",
                counts,
                all -> all.resolverFailures().sum(),
                least);
        for (Verdict.Source source : sources) {
            Name name = new Name("ratelimit.sources", ofRule.and("source", Text.spell(source)));
            counter(name, "Decisions by where they were made", counts, all -> all.of(source), least);
        }
        counter(
                new Name("ratelimit.fallbacks", ofRule),
                "Decisions that on-failure made",
                counts,
                all -> all.of(Verdict.Source.FALLBACK),
                least);
    }

    private void counter(
            Name name, String description, RuleCounts counts, ToLongFunction<RuleCounts> count, long least) {
        if (count.applyAsLong(counts) >= least && registered.add(name)) {
            FunctionCounter.builder(name.meter(), counts, all -> (double) count.applyAsLong(all))
                    .description(description)
                    .tags(name.tags())
                    .register(registry);
        }
    }
}
