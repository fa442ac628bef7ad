package dev.ratelimit.internal.insight;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The callers of a window, as a sample in which each stands for so many. A heavy caller stands for themselves alone.
 */
final class Population {

    // A caller just above a sketch's threshold has often been dropped for a while, and so is counted too low.
    private static final double MARGIN = 1.25;

    /** The rows are those of the steps in which they were seen. */
    record Member(List<Row> rows, double standsFor) {

        long askedUnits() {
            return rows.stream().mapToLong(Row::askedUnits).sum();
        }
    }

    private Population() {}

    /** A caller is picked by their busiest stretch of so many steps, in which they are sure to have been seen. */
    static List<Member> of(Window window, int stretchSteps) {
        Map<String, List<Row>> rowsByCaller = new HashMap<>();
        Map<String, Double> heights = new HashMap<>();
        for (int from = 0; from < window.steps.size(); from += stretchSteps) {
            Map<String, Long> units = new HashMap<>();
            double threshold = 0;
            for (Traffic step : window.steps.subList(from, Math.min(window.steps.size(), from + stretchSteps))) {
                threshold += MARGIN * step.byUnits().threshold();
                for (Row row : step.byUnits().rows()) {
                    rowsByCaller
                            .computeIfAbsent(row.digest, digest -> new ArrayList<>())
                            .add(row);
                    units.merge(row.digest, row.askedUnits(), Row::sum);
                }
            }
            for (Map.Entry<String, Long> caller : units.entrySet()) {
                heights.merge(caller.getKey(), threshold == 0 ? 2 : caller.getValue() / threshold, Math::max);
            }
        }
        List<Member> members = new ArrayList<>();
        heights.forEach((digest, height) -> {
            if (height * Row.favourOf(digest) > 1) {
                members.add(new Member(
                        requireNonNull(rowsByCaller.get(digest)), height > 1 ? 1 : 1 / (height * Row.FAVOURED_SHARE)));
            }
        });
        return calibrated(
                members,
                window.steps.stream()
                        .mapToDouble(step -> (double) step.totals.askedUnits())
                        .sum());
    }

    /** The totals are exact, so the sampled callers are made to stand for just the units that the heavy ones leave. */
    private static List<Member> calibrated(List<Member> members, double allUnits) {
        double ofHeavy = 0;
        double ofSampled = 0;
        for (Member member : members) {
            ofHeavy += member.standsFor() == 1 ? (double) member.askedUnits() : 0;
            ofSampled += member.standsFor() == 1 ? 0 : (double) member.askedUnits() * member.standsFor();
        }
        double factor = Math.max(0, allUnits - ofHeavy) / ofSampled;
        return members.stream()
                .map(member ->
                        member.standsFor() == 1 ? member : new Member(member.rows(), member.standsFor() * factor))
                .toList();
    }
}
