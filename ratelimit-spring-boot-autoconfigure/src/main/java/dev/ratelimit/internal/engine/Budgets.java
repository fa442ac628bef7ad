package dev.ratelimit.internal.engine;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Scope;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Digests;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;

/** Turns a rule's limits into meters. */
public final class Budgets {

    private final String namespace;
    private final ZoneId zone;
    private final UnaryOperator<Meter> regionPart;

    /** {@code regionPart} cuts a global limit down to this region's share. */
    public Budgets(String namespace, ZoneId zone, UnaryOperator<Meter> regionPart) {
        this.namespace = namespace;
        this.zone = zone;
        this.regionPart = regionPart;
    }

    /** A budget with no meters is unlimited. */
    public Budget of(Rule rule, List<Limit> limits, Mode mode) {
        List<Meter> meters = new ArrayList<>();
        Map<String, Integer> seenPerPeriod = new HashMap<>();
        for (Limit limit : limits) {
            int nth = seenPerPeriod.merge(limit.periodLabel(), 1, Integer::sum);
            String label = limit.periodLabel() + (nth == 1 ? "" : "-" + nth);
            Meter.Kind kind = limit.isConcurrent()
                    ? Meter.Kind.SLOTS
                    : Meter.Kind.valueOf(rule.algorithm().name());
            String policy = limits.size() == 1 ? rule.name() : rule.name() + "-" + label;
            Meter meter = new Meter(
                    id(rule, kind, label), policy, kind, limit, MicroClock.micros(rule.maxWait()), zone, null);
            meters.add(rule.scope() == Scope.GLOBAL ? regionPart.apply(meter) : meter);
        }
        if (!limits.isEmpty() && !rule.ban().isZero()) {
            Limit length = new Limit(1, 1, MicroClock.micros(rule.ban()), 0);
            meters.add(new Meter(id(rule, Meter.Kind.BAN, ""), rule.name(), Meter.Kind.BAN, length, 0, zone, null));
        }
        return new Budget(rule, meters, mode == Mode.SHADOW);
    }

    /** Part of the stored format. */
    private String id(Rule rule, Meter.Kind kind, String label) {
        return Digests.of(namespace + "\n" + rule.id() + "\n" + kind.name() + "\n" + label, Digests.METER_CHARS);
    }
}
