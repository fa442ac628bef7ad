package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.LimitBucket;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.BiPredicate;
import org.jspecify.annotations.Nullable;

/**
 * What other limits would have done to a window's traffic. Each caller's requests are spread evenly between the first
 * and the last of each step, and put to the real algorithm.
 *
 * @param error two standard deviations of the share, from sampling
 */
public record Preview(double refusedShare, double error, long callersAffected, List<Hit> worstHit) {

    private static final int SLICES_OF_A_STEP = 12;

    /** {@code error} is the most by which their units were counted too low. */
    public record Hit(String caller, long allowed, long refused, long units, long error) {}

    /** The units that callers asked for in their busiest step. */
    public record Peaks(long callers, long median, long p90, long p99, long max) {}

    /** Null if the summaries can tell what this limit would do. */
    public static @Nullable String whyUnknown(Window window, LimitBucket bucket) {
        Limit limit = bucket.limit();
        String step = window.step == Step.MINUTE ? "a minute" : "an hour";
        double stepMicros = window.step.millis * 1000.0;
        if (limit.isConcurrent()) {
            return "The summaries don't say how long requests ran, so they can't preview '" + limit + "'.";
        }
        boolean isFiner = (double) limit.periodMicros() < stepMicros
                || (double) limit.burst() < (double) limit.count() * stepMicros / (double) limit.periodMicros()
                || bucket.kind() == Bucket.Kind.LEAKY_BUCKET;
        return isFiner && limit.count() > 0
                ? "'" + limit + "' depends on how requests bunch within " + step
                        + ", which is the length of these summaries. "
                        + (window.step == Step.HOUR ? "Use a window of 1h or less, or try" : "Try")
                        + " it with mode: shadow."
                : null;
    }

    public static Preview of(Window window, List<LimitBucket> limits, int howMany) {
        return of(window, limits, (digest, plan) -> limits, (digest, name) -> false, howMany);
    }

    /**
     * For limits that differ between callers.
     *
     * @param all those of everyone together, whose shortest period decides how callers are sampled
     * @param limitsOf takes a caller's digest and the plan that they were last seen with, which may be empty
     * @param isExempt takes a caller's digest and their name as it is shown
     */
    public static Preview of(
            Window window,
            List<LimitBucket> all,
            BiFunction<String, String, List<LimitBucket>> limitsOf,
            BiPredicate<String, String> isExempt,
            int howMany) {
        long shortestMillis = all.stream()
                .mapToLong(each -> each.limit().periodMicros() / 1000)
                .min()
                .orElse(0);
        double refused = 0;
        double variance = 0;
        double affected = 0;
        List<Hit> hits = new ArrayList<>();
        for (Population.Member member : Population.of(window, (int) Math.max(1, shortestMillis / window.step.millis))) {
            long requests = member.rows().stream().mapToLong(Row::requests).sum();
            Row last = member.rows().get(member.rows().size() - 1);
            List<LimitBucket> limits = limitsOf.apply(last.digest, last.plan);
            long lost = Math.min(requests, Math.round(refusedOf(member.rows(), limits)));
            if (lost > 0 && !isExempt.test(last.digest, last.caller())) {
                refused += member.standsFor() * (double) lost;
                variance += member.standsFor() * Math.max(0, member.standsFor() - 1) * (double) lost * (double) lost;
                affected += member.standsFor();
                Row first = member.rows().get(0);
                long error = window.steps.stream()
                        .mapToLong(step -> step.byUnits().errorOf(first.digest))
                        .sum();
                hits.add(new Hit(first.caller(), requests - lost, lost, member.askedUnits(), error));
            }
        }
        double asked = (double) Math.max(
                1,
                window.steps.stream().mapToLong(step -> step.totals.requests()).sum());
        hits.sort(Comparator.comparingLong(Hit::refused).reversed().thenComparing(Hit::caller));
        return new Preview(
                Math.min(1, refused / asked),
                2 * Math.sqrt(variance) / asked,
                Math.round(affected),
                List.copyOf(hits.subList(0, Math.min(howMany, hits.size()))));
    }

    /** In requests. Those of one caller and step are taken to cost alike. */
    private static double refusedOf(List<Row> rows, List<LimitBucket> limits) {
        List<Usage> usages = new ArrayList<>();
        limits.forEach(bucket -> usages.add(Usage.unused(bucket, rows.get(0).firstMillis * 1000)));
        double refused = 0;
        for (Row row : rows) {
            long requests = Math.max(1, row.requests());
            double cost = (double) row.askedUnits() / (double) requests;
            long slices = Math.min(requests, SLICES_OF_A_STEP);
            for (long slice = 0; slice < slices && cost > 0; slice++) {
                long atMicros =
                        1000 * (row.firstMillis + (row.lastMillis - row.firstMillis) * slice / Math.max(1, slices - 1));
                long asked = requests * (slice + 1) / slices - requests * slice / slices;
                long room = Long.MAX_VALUE;
                for (int i = 0; i < usages.size(); i++) {
                    usages.set(i, usages.get(i).at(limits.get(i), atMicros));
                    room = Math.min(room, Math.max(0, usages.get(i).remaining()));
                }
                long served = Math.min(asked, (long) ((double) room / cost));
                if (served > 0) {
                    usages.forEach(usage -> usage.charge(Math.round((double) served * cost), 0));
                }
                refused += (double) (asked - served);
            }
        }
        return refused;
    }

    /** Null if there was no traffic. */
    public static @Nullable Peaks peaksOf(Window window) {
        NavigableMap<Long, Double> callersByPeak = new TreeMap<>();
        for (Population.Member member : Population.of(window, 1)) {
            callersByPeak.merge(
                    member.rows().stream().mapToLong(Row::askedUnits).max().orElseThrow(),
                    member.standsFor(),
                    Double::sum);
        }
        // They have used nothing, since the rule gave all their units back.
        callersByPeak.remove(0L);
        double callers =
                callersByPeak.values().stream().mapToDouble(Double::doubleValue).sum();
        return callersByPeak.isEmpty()
                ? null
                : new Peaks(
                        Math.round(callers),
                        peakOf(callersByPeak, 0.5 * callers),
                        peakOf(callersByPeak, 0.9 * callers),
                        peakOf(callersByPeak, 0.99 * callers),
                        callersByPeak.lastKey());
    }

    private static long peakOf(NavigableMap<Long, Double> callersByPeak, double rank) {
        double below = 0;
        for (Map.Entry<Long, Double> each : callersByPeak.entrySet()) {
            below += each.getValue();
            if (below >= rank) {
                return each.getKey();
            }
        }
        return callersByPeak.lastKey();
    }
}
