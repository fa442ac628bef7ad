package dev.ratelimit.internal.origin;

import dev.ratelimit.internal.account.Trace;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.RuleCounts.Outcome;
import dev.ratelimit.internal.store.Verdict;
import io.micrometer.common.KeyValue;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.SmartInitializingSingleton;

/** Gives a Micrometer observation a rule and its outcome. Of several decisions, the first refusal is the one that stays. */
public record ObservationTrace(Observation.Context context) implements Trace {
    private static final String RULE = "ratelimit.rule";
    private static final String OUTCOME = "ratelimit.outcome";
    private static final Map<Outcome, KeyValue> OUTCOMES = Stream.of(Outcome.values())
            .collect(Collectors.toUnmodifiableMap(each -> each, each -> KeyValue.of(OUTCOME, Text.spell(each))));

    /** Null unless it is an observation that something records. */
    public static @Nullable Trace of(@Nullable Object found) {
        return found instanceof Observation observation && !observation.isNoop()
                ? new ObservationTrace(observation.getContext())
                : null;
    }

    @Override
    public void note(List<Verdict> verdicts) {
        for (int i = 0; i < verdicts.size(); i++) {
            KeyValue outcome = OUTCOMES.get(Outcome.of(verdicts.get(i)));
            if (outcome != null && gravity(outcome) > gravity(context.getHighCardinalityKeyValue(OUTCOME))) {
                context.addHighCardinalityKeyValue(outcome);
                context.addHighCardinalityKeyValue(
                        KeyValue.of(RULE, verdicts.get(i).rule().name()));
            }
        }
    }

    private static int gravity(@Nullable KeyValue outcome) {
        return outcome == null
                ? 0
                : switch (outcome.getValue()) {
                    case "allowed" -> 1;
                    case "shadow-refused" -> 2;
                    default -> 3;
                };
    }

    /** Finds the thread's observation. The registry is looked up last, since its handlers may depend on the limiter. */
    public static final class OfTheThread implements Supplier<@Nullable Trace>, SmartInitializingSingleton {
        private final ObjectProvider<ObservationRegistry> registries;
        private volatile @Nullable ObservationRegistry registry;

        public OfTheThread(ObjectProvider<ObservationRegistry> registries) {
            this.registries = registries;
        }

        @Override
        public void afterSingletonsInstantiated() {
            registry = registries.getIfUnique();
        }

        @Override
        public @Nullable Trace get() {
            ObservationRegistry known = registry;
            return known == null ? null : of(known.getCurrentObservation());
        }
    }
}
