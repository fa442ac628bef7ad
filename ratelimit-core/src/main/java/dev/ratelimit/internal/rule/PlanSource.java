package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** How one rule finds a caller's plan, in place of the global key source. */
public sealed interface PlanSource {
    /** What it reads of a call. That includes {@code user} if the rule has a plan for callers with no login. */
    List<KeySource> sources();

    default boolean needsSecurity() {
        for (KeySource source : sources()) {
            if (source.needsSecurity()) {
                return true;
            }
        }
        return false;
    }

    /** The value of a key part is the plan's name. */
    record ByKey(KeyPart part, List<KeySource> sources) implements PlanSource {
        @Override
        public String toString() {
            return part.toString();
        }
    }

    /**
     * The first of the plans that is one of the caller's roles.
     *
     * @param positions in {@code plans}, by the role's authority in lower case
     */
    record ByRole(List<String> plans, Map<String, Integer> positions) implements PlanSource {
        public static final String NAME = "role";

        @Override
        public List<KeySource> sources() {
            return List.of(KeySource.USER);
        }

        public @Nullable String planOf(Set<String> authorities) {
            int first = plans.size();
            for (String authority : authorities) {
                first = Math.min(first, positions.getOrDefault(authority.toLowerCase(Locale.ROOT), first));
            }
            return first == plans.size() ? null : plans.get(first);
        }

        @Override
        public String toString() {
            return NAME;
        }
    }

    /** The narrowest of the plans that is a range with the caller's address. */
    record ByAddress(List<Range> narrowestFirst, List<KeySource> sources) implements PlanSource {
        public record Range(String plan, Predicate<String> addresses) {}

        public @Nullable String planOf(@Nullable String address) {
            for (int i = 0; address != null && i < narrowestFirst.size(); i++) {
                if (narrowestFirst.get(i).addresses().test(address)) {
                    return narrowestFirst.get(i).plan();
                }
            }
            return null;
        }

        @Override
        public String toString() {
            return KeySource.IP.toString();
        }
    }
}
