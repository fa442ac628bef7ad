package dev.ratelimit.simulation;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the manual says that operators' changes do, with none of the production code. It keeps each state that the store has had. */
final class ChangesModel {
    static final long NEVER = Long.MAX_VALUE;
    static final String NOTHING = "";

    record Held(String value, long end) {}

    /**
     * The store at one time.
     *
     * @param held by subject, such as {@code block ann} or {@code rule api}. The last one that has not ended holds.
     * @param versions by rule
     */
    record State(Map<String, List<Held>> held, Map<String, Long> versions) {
        static final State EMPTY = new State(Map.of(), Map.of());

        List<Held> inForce(String subject, long now) {
            return held.getOrDefault(subject, List.of()).stream()
                    .filter(each -> each.end() > now)
                    .toList();
        }

        String valueOf(String subject, long now) {
            List<Held> all = inForce(subject, now);
            return all.isEmpty() ? NOTHING : all.get(all.size() - 1).value();
        }

        long versionOf(String rule) {
            return versions.getOrDefault(rule, 0L);
        }

        State with(String subject, List<Held> now) {
            Map<String, List<Held>> next = new HashMap<>(held);
            next.put(subject, now);
            return new State(next, versions);
        }

        /** A block or an exemption replaces one that lasts no longer. */
        State listing(String subject, long end, long now) {
            boolean isOutlasted = inForce(subject, now).stream().anyMatch(earlier -> earlier.end() > end);
            return isOutlasted ? this : with(subject, List.of(new Held("yes", end)));
        }

        /** A rule's limit hides the earlier ones while it lasts. Null takes them all back. */
        State changing(String rule, @Nullable Held limit, long now) {
            List<Held> earlier = inForce("rule " + rule, now);
            if (limit == null && earlier.isEmpty()) {
                return this;
            }
            Map<String, Long> next = new HashMap<>(versions);
            next.put(rule, versionOf(rule) + 1);
            return new State(held, next)
                    .with(
                            "rule " + rule,
                            limit == null
                                    ? List.of()
                                    : Stream.concat(earlier.stream(), Stream.of(limit))
                                            .toList());
        }

        boolean meansTheSameAs(State other, long now) {
            return Stream.concat(held.keySet().stream(), other.held.keySet().stream())
                    .allMatch(subject -> inForce(subject, now).equals(other.inForce(subject, now)));
        }
    }

    private final List<State> states = new ArrayList<>(List.of(State.EMPTY));
    private final List<Long> since = new ArrayList<>(List.of(Long.MIN_VALUE));

    /** States are numbered in the order of time. */
    int latest() {
        return states.size() - 1;
    }

    State state(int number) {
        return states.get(number);
    }

    int numberAt(long time) {
        int number = latest();
        while (since.get(number) > time) {
            number--;
        }
        return number;
    }

    void change(UnaryOperator<State> step, long now) {
        states.add(step.apply(state(latest())));
        since.add(now);
    }

    /** What the subject is at that time, in each state from the given one on. */
    Set<String> valuesSince(int number, String subject, long time) {
        Set<String> values = new HashSet<>();
        states.subList(number, states.size()).forEach(state -> values.add(state.valueOf(subject, time)));
        return values;
    }
}
