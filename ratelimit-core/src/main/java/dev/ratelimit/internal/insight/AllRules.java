package dev.ratelimit.internal.insight;

import java.time.Instant;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.stream.IntStream;

/** Every rule's totals over some minutes or hours, with the nodes' {@link RuleTotals} added up for each. */
public final class AllRules {

    /** {@code hasShadow} says that the refusals include some that a rule in shadow only would have made. */
    public record Counts(long allowed, long refused, boolean hasShadow) {
        public static final Counts NONE = new Counts(0, 0, false);

        public long requests() {
            return allowed + refused;
        }

        public Counts plus(Counts other) {
            return new Counts(allowed + other.allowed, refused + other.refused, hasShadow || other.hasShadow);
        }
    }

    private final Step step;
    private final long fromMillis;
    private final Window.Source source;
    private final int steps;
    private final Map<String, Counts> totals = new HashMap<>();
    // By rule, the allowed and then the refused of each step.
    private final Map<String, long[]> series = new HashMap<>();

    AllRules(Step step, long fromMillis, long toMillis, Window.Source source, LongFunction<List<byte[]>> summariesAt) {
        this.step = step;
        this.fromMillis = fromMillis;
        this.source = source;
        this.steps = (int) ((toMillis - fromMillis) / step.millis) + 1;
        for (int nth = 0; nth < steps; nth++) {
            for (byte[] ofNode : summariesAt.apply(fromMillis + nth * step.millis)) {
                for (Map.Entry<String, Counts> rule : RuleTotals.read(ofNode).entrySet()) {
                    totals.merge(rule.getKey(), rule.getValue(), Counts::plus);
                    long[] own = series.computeIfAbsent(rule.getKey(), same -> new long[2 * steps]);
                    own[2 * nth] += rule.getValue().allowed();
                    own[2 * nth + 1] += rule.getValue().refused();
                }
            }
        }
    }

    public Step step() {
        return step;
    }

    public Window.Source source() {
        return source;
    }

    public Instant from() {
        return Instant.ofEpochMilli(fromMillis);
    }

    /** Of the rules that had traffic. */
    public Map<String, Counts> totals() {
        return Collections.unmodifiableMap(totals);
    }

    /** The traffic of these rules together, in each step. It has no units. */
    public List<Window.Totals> seriesOf(List<String> rules) {
        long[] sum = new long[2 * steps];
        for (String rule : rules) {
            long[] own = series.get(rule);
            for (int i = 0; own != null && i < sum.length; i++) {
                sum[i] += own[i];
            }
        }
        return IntStream.range(0, steps)
                .mapToObj(nth ->
                        new Window.Totals(from().plusMillis(nth * step.millis), sum[2 * nth], sum[2 * nth + 1], 0))
                .toList();
    }
}
