package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.caller.Reveal;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.function.SingletonSupplier;

/** One rule's traffic over some minutes or hours, with the nodes' summaries added up for each. */
public final class Window {

    private static final int MERGED_ROWS = 4 * Insight.STORED_ROWS;

    public enum Source {
        ALL_NODES,
        THIS_NODE,
        THIS_NODE_IN_AN_OUTAGE
    }

    public enum Order {
        REQUESTS,
        REFUSED,
        UNITS,
        USED
    }

    /** The counts are never too high. The one that the callers are ordered by is too low by at most the error. */
    public record TopCaller(String caller, long allowed, long refused, long units, double used, long error) {}

    public record Totals(Instant start, long allowed, long refused, long units) {}

    final Step step;
    final List<Traffic> steps;
    private final long toMillis;
    private final Source source;
    private final Supplier<Traffic> whole;

    private Window(Step step, List<Traffic> steps, long toMillis, Source source) {
        this.step = step;
        this.steps = steps;
        this.toMillis = toMillis;
        this.source = source;
        this.whole = SingletonSupplier.of(() -> {
            Traffic sum = new Traffic(steps.get(0).startMillis);
            steps.forEach(each -> sum.add(each).shrinkTo(4 * MERGED_ROWS));
            return sum;
        });
    }

    static Window read(
            Step step, long fromMillis, long toMillis, Source source, LongFunction<List<byte[]>> summariesAt) {
        List<Traffic> steps = new ArrayList<>();
        for (long start = fromMillis; start <= toMillis; start += step.millis) {
            Traffic sum = new Traffic(start);
            summariesAt.apply(start).stream()
                    .map(Traffic::read)
                    .filter(Objects::nonNull)
                    .forEach(ofNode -> sum.add(ofNode).shrinkTo(MERGED_ROWS));
            steps.add(sum);
        }
        return new Window(step, steps, toMillis, source);
    }

    public Source source() {
        return source;
    }

    public Step step() {
        return step;
    }

    public Instant to() {
        return Instant.ofEpochMilli(toMillis);
    }

    public Totals totals() {
        return totalsOf(whole.get());
    }

    public List<Totals> series() {
        return steps.stream().map(Window::totalsOf).toList();
    }

    private static Totals totalsOf(Traffic traffic) {
        Row all = traffic.totals;
        return new Totals(Instant.ofEpochMilli(traffic.startMillis), all.allowed, all.refused, Math.max(0, all.units));
    }

    public List<TopCaller> top(Order order, int howMany) {
        Traffic all = whole.get();
        if (order == Order.USED) {
            return all.topUsage.shares().stream()
                    .sorted(Comparator.comparingDouble(TopUsage.Share::used).reversed())
                    .limit(howMany)
                    .map(share ->
                            describe(share.digest(), Reveal.spell(share.name().get(), share.digest()), all.byRequests))
                    .toList();
        }
        Sketch sketch =
                order == Order.REQUESTS ? all.byRequests : order == Order.UNITS ? all.byUnits() : all.byRefusals;
        ToLongFunction<Row> count = row -> order == Order.UNITS ? row.units : row.requests();
        return sketch.rows().stream()
                .filter(row -> count.applyAsLong(row) > 0)
                .sorted(Comparator.comparingLong(count).reversed().thenComparing(row -> row.digest))
                .limit(howMany)
                .map(row -> describe(row.digest, row.caller(), sketch))
                .toList();
    }

    private TopCaller describe(String digest, String caller, Sketch orderedBy) {
        Traffic all = whole.get();
        List<Row> seen = Stream.of(all.byRequests, all.byUnits(), all.byRefusals)
                .map(sketch -> sketch.find(digest))
                .filter(Objects::nonNull)
                .toList();
        Row ofUnits = all.byUnits().find(digest);
        return new TopCaller(
                caller,
                seen.stream().mapToLong(row -> row.allowed).max().orElse(0),
                seen.stream().mapToLong(row -> row.refused).max().orElse(0),
                ofUnits == null ? 0 : ofUnits.units,
                all.topUsage.of(digest),
                orderedBy.errorOf(digest));
    }

    /** Null if the caller is in no summary. */
    public @Nullable TopCaller trafficOf(String digest) {
        Traffic all = whole.get();
        Row row = all.byRequests.find(digest) != null ? all.byRequests.find(digest) : all.byRefusals.find(digest);
        return row == null ? null : describe(digest, row.caller(), all.byRequests);
    }

    /** The digests of the refused callers whose name is revealed, and has this {@code SOURCE=VALUE} as one of several. */
    public List<String> refusedWithPart(String part) {
        return whole.get().byRefusals.rows().stream()
                .filter(row -> !row.caller().equals(part) && ("&" + row.caller() + "&").contains("&" + part + "&"))
                .map(row -> row.digest)
                .toList();
    }

    /** Requests whose caller was forgotten or had no key. Zero if the callers are a sample, which can't tell. */
    public long requestsOfNobody() {
        Traffic all = whole.get();
        return all.byRequests.threshold() > 0
                ? 0
                : all.totals.requests()
                        - all.byRequests.rows().stream()
                                .mapToLong(Row::requests)
                                .sum();
    }

    /** Whether the refusals include some that the rule only would have made, in shadow. */
    public boolean hasShadow() {
        return steps.stream().anyMatch(Traffic::hasShadow);
    }

    public List<Row.Refusals> refusalsOf(String digest) {
        return steps.stream()
                .flatMap(each -> Stream.ofNullable(each.byRefusals.find(digest)))
                .flatMap(row -> row.refusals.stream())
                .toList();
    }

    /** How many refusals of this caller the summaries may have dropped. */
    public long missedRefusalsOf(String digest) {
        return steps.stream().mapToLong(each -> each.byRefusals.errorOf(digest)).sum();
    }

    /** The plan that the caller was last seen with. Null if they had none, or are in no summary. */
    public @Nullable String planOf(String digest) {
        return steps.stream()
                .flatMap(each -> Stream.of(each.byRefusals.find(digest), each.byRequests.find(digest)))
                .filter(Objects::nonNull)
                .reduce((earlier, later) -> later)
                .map(row -> row.plan)
                .filter(plan -> !plan.isEmpty())
                .orElse(null);
    }
}
