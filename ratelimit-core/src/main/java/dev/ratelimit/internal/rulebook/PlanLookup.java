package dev.ratelimit.internal.rulebook;

import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** One call's plan. It is read at most once and only if someone asks, since it may come from a bean. */
public final class PlanLookup implements Supplier<@Nullable String> {
    private final Supplier<@Nullable String> reader;
    private final Predicate<@Nullable String> isKnown;
    private @Nullable String plan;
    private int reads;

    PlanLookup(Supplier<@Nullable String> reader, Predicate<@Nullable String> isKnown) {
        this.reader = reader;
        this.isKnown = isKnown;
    }

    @Override
    public @Nullable String get() {
        if (reads == 0) {
            plan = reader.get();
        }
        reads++;
        return plan;
    }

    /** How often it has been asked for. */
    public int reads() {
        return reads;
    }

    /**
     * Whether the plan has been asked for since {@link #reads} gave this number, and the call doesn't say what it is. A
     * background job's call often doesn't.
     */
    public boolean wasMissedSince(int earlierReads) {
        return reads > earlierReads && !isKnown.test(plan);
    }
}
