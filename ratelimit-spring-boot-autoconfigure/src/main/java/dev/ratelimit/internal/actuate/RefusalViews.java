package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.insight.Row;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.Text;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** A caller's past refusals, as an operator sees them. */
final class RefusalViews {

    private RefusalViews() {}

    /** Says how many may be missing. {@code rule} is null for the refusals of blocks. */
    static List<String> notesOn(@Nullable String rule, Window window, String digest) {
        long missed = window.missedRefusalsOf(digest);
        return missed == 0
                ? List.of()
                : List.of((rule == null ? "Blocks" : "Rule '" + rule + "'") + " refused so many callers that up to "
                        + missed + " refusals of this one may be missing.");
    }

    /** One line for each reason. */
    static List<Map<String, Object>> byReason(Window window, Set<String> digests) {
        return digests.stream()
                .flatMap(digest -> window.refusalsOf(digest).stream())
                .collect(Collectors.groupingBy(Row.Refusals::reason, TreeMap::new, Collectors.toList()))
                .entrySet()
                .stream()
                .map(same -> Views.of(
                        "reason", Text.spell(same.getKey()),
                        "count",
                                same.getValue().stream()
                                        .mapToLong(Row.Refusals::count)
                                        .sum(),
                        "last",
                                Instant.EPOCH
                                        .plus(
                                                same.getValue().stream()
                                                        .mapToInt(Row.Refusals::minute)
                                                        .max()
                                                        .orElseThrow(),
                                                ChronoUnit.MINUTES)
                                        .toString()))
                .toList();
    }
}
