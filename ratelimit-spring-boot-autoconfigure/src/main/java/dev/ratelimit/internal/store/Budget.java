package dev.ratelimit.internal.store;

import dev.ratelimit.internal.rule.Rule;
import java.util.List;

/** The meters that one set of a rule's limits comes to. Built once and shared, so identity is equality. */
public final class Budget {

    private final Rule rule;
    private final List<Meter> meters;
    private final boolean shadow;
    private final boolean hasSlots;

    /** A ban, if there is one, is the last meter. */
    public Budget(Rule rule, List<Meter> meters, boolean shadow) {
        this.rule = rule;
        this.meters = List.copyOf(meters);
        this.shadow = shadow;
        this.hasSlots = meters.stream().anyMatch(meter -> meter.kind() == Meter.Kind.SLOTS);
    }

    public Rule rule() {
        return rule;
    }

    public List<Meter> meters() {
        return meters;
    }

    public boolean isShadow() {
        return shadow;
    }

    public boolean hasSlots() {
        return hasSlots;
    }
}
