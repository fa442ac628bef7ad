package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.RuleCounts;
import dev.ratelimit.internal.store.Verdict;
import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * The counters of each rule. A meter takes about a kilobyte and a rule has a dozen, so only the first rules get theirs at
 * once. Each further counter is registered within a second of its first count.
 */
final class RuleMeters {
    private static final int EAGER_RULES = 250;

    private final MeterRegistry registry;
    private final List<Verdict.Source> sources;
    private final Map<String, RuleCounts> waiting = new ConcurrentHashMap<>();
    private final Set<LongAdder> registered = new HashSet<>();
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
            register(rule, counts, count -> true);
            return false;
        }
        waiting.put(rule, counts);
        return true;
    }

    void registerCounted() {
        waiting.forEach((rule, counts) -> register(rule, counts, count -> count.sum() > 0 && registered.add(count)));
    }

    private void register(String rule, RuleCounts counts, Predicate<LongAdder> wanted) {
        Tags ofRule = Tags.of("rule", rule);
        for (RuleCounts.Outcome outcome : RuleCounts.Outcome.values()) {
            if (wanted.test(counts.of(outcome))) {
                Tags tags = ofRule.and("outcome", Text.spell(outcome));
                counter("ratelimit.decisions", "Decisions by outcome", counts.of(outcome), tags);
            }
        }
        LongAdder failures = counts.resolverFailures();
        if (wanted.test(failures)) {
            counter(
                    "ratelimit.resolver.failures",
                    "Times that the LimitResolver threw or gave no limit",
                    failures,
                    ofRule);
        }
        for (Verdict.Source source : sources) {
            if (wanted.test(counts.of(source))) {
                Tags tags = ofRule.and("source", Text.spell(source));
                counter("ratelimit.sources", "Decisions by where they were made", counts.of(source), tags);
                if (source == Verdict.Source.FALLBACK) {
                    counter("ratelimit.fallbacks", "Decisions that on-failure made", counts.of(source), ofRule);
                }
            }
        }
    }

    private void counter(String name, String description, LongAdder count, Tags tags) {
        FunctionCounter.builder(name, count, LongAdder::sum)
                .description(description)
                .tags(tags)
                .register(registry);
    }
}
