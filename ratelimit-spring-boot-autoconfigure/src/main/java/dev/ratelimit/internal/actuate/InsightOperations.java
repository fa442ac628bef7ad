package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.insight.Insight;
import dev.ratelimit.internal.insight.Preview;
import dev.ratelimit.internal.insight.Step;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.LimitGrammar;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Who uses a rule, and what another limit would have done.
 *
 * @param insight null while it is off
 */
public record InsightOperations(Rulebook rulebook, @Nullable Insight insight, Duration keep) {

    private static final int CALLERS = 20;
    private static final Duration DEFAULT_WINDOW = Duration.ofMinutes(5);
    // Room for a caller's traffic to double.
    private static final int HEADROOM = 2;
    private static final int FEW_CALLERS = 100;

    Duration length(@Nullable String window) {
        Duration length = window == null
                ? DEFAULT_WINDOW
                : InvalidSettingException.at("window", () -> LimitGrammar.duration(window));
        if (length.isZero() || length.compareTo(keep) > 0) {
            throw new InvalidSettingException(
                    "window: " + Text.quote(String.valueOf(window)) + " is no time, or longer than summaries are kept.",
                    "Use up to " + keep.toMinutes() + "m, or raise ratelimit.insight.keep.");
        }
        return length;
    }

    Window window(String rule, @Nullable String window) {
        if (insight == null) {
            throw new InvalidSettingException("Insight is off.", "Set ratelimit.insight.enabled=true.");
        }
        return insight.window(rulebook.get(rule).rule().name(), length(window));
    }

    /** The requests that blocks have refused. Null while insight is off. */
    @Nullable
    Window blocks(@Nullable String window) {
        return insight == null ? null : insight.window(Insight.BLOCKS, length(window));
    }

    static List<String> notesOn(Window window) {
        return notesOn(window.source());
    }

    static List<String> notesOn(Window.Source source) {
        return new ArrayList<>(
                source == Window.Source.THIS_NODE_IN_AN_OUTAGE
                        ? List.of("The store is unavailable, so this is only what this node has seen.")
                        : List.of());
    }

    private static Map<String, Object> about(Window window, List<String> notes) {
        Map<String, Object> view = new LinkedHashMap<>();
        view.put("from", window.totals().start().toString());
        view.put("to", window.to().toString());
        view.put("step", Text.spell(window.step()));
        view.put("scope", window.source() == Window.Source.ALL_NODES ? "all-nodes" : "this-node");
        view.put("notes", notes);
        return view;
    }

    static Map<String, Object> caller(String name, long allowed, long refused, long units, long error) {
        return Views.of("caller", name, "allowed", allowed, "refused", refused, "units", units, "error", error);
    }

    Map<String, Object> top(String rule, @Nullable String length, @Nullable String by) {
        Window.Order order = orderOf(by);
        return top(rulebook.get(rule).rule(), window(rule, length), order);
    }

    static Window.Order orderOf(@Nullable String by) {
        return by == null ? Window.Order.REQUESTS : Admin.choice("by", by, Window.Order.class);
    }

    Map<String, Object> top(Rule rule, Window window, Window.Order order) {
        List<String> notes = notesOn(window);
        if (order == Window.Order.USED && rule.isDivided()) {
            notes.add("This rule is shared, so no caller has a quota of their own. Sort by units.");
        }
        Map<String, Object> view = about(window, notes);
        view.putAll(Views.of(
                "allowed",
                window.totals().allowed(),
                "refused",
                window.totals().refused(),
                "units",
                window.totals().units()));
        view.put(
                "callers",
                window.top(order, CALLERS).stream()
                        .map(each -> {
                            Map<String, Object> caller =
                                    caller(each.caller(), each.allowed(), each.refused(), each.units(), each.error());
                            caller.putAll(order == Window.Order.USED ? Map.of("used", each.used()) : Map.of());
                            return caller;
                        })
                        .toList());
        view.put("series", series(window.series()));
        return view;
    }

    static List<Map<String, Object>> series(List<Window.Totals> steps) {
        return steps.stream()
                .map(each -> Views.of(
                        "start", each.start().toString(), "allowed", each.allowed(), "refused", each.refused()))
                .toList();
    }

    Map<String, Object> preview(String rule, @Nullable String length, @Nullable String limit) {
        Rule configured = rulebook.get(rule).rule();
        if (configured.isAdaptive() || configured.isDivided()) {
            throw new InvalidSettingException(
                    "Rule '" + rule + "' is adaptive or shared, so whom it refuses depends on all callers at once.",
                    "Try another limit with mode: shadow.");
        }
        // A rate may be tried on a billed rule without the allowance that will stand beside it.
        List<Limit> limits = limit == null
                ? null
                : InvalidSettingException.at(
                        "limit",
                        () -> LimitGrammar.limits(
                                limit,
                                configured.algorithm(),
                                limit.contains("overage") ? configured.extensions() : List.of()));
        Window window = window(rule, length);
        List<String> notes = notesOn(window);
        Map<String, Object> view = about(window, notes);
        view.putAll(limits == null ? suggest(configured, window) : preview(configured, window, limits, notes));
        return view;
    }

    /** The buckets that a preview replays the traffic against. They have no credit and no overage. */
    List<LimitBucket> bucketsOf(Rule rule, List<Limit> limits) {
        return limits.stream()
                .map(limit -> LimitBucket.of(
                        "",
                        "",
                        Bucket.Kind.of(rule.algorithm(), limit),
                        limit,
                        0,
                        rulebook.budgets().zone()))
                .toList();
    }

    private Map<String, Object> preview(Rule rule, Window window, List<Limit> limits, List<String> notes) {
        List<LimitBucket> buckets = bucketsOf(rule, limits);
        String spelled = String.join(", ", Views.limits(limits));
        List<String> unknown = buckets.stream()
                .flatMap(bucket -> Stream.ofNullable(Preview.whyUnknown(window, bucket)))
                .toList();
        if (!unknown.isEmpty()) {
            notes.addAll(unknown);
            return Views.of("limit", spelled, "refusedShare", null, "callersAffected", null, "callers", List.of());
        }
        if (isShorterThanAPeriod(window, limits)) {
            notes.add(
                    "The window is shorter than the limit's period, and every caller starts it with a whole quota. So it may refuse more than this.");
        }
        if (!rule.plans().isEmpty()
                || BilledRule.isBilled(rule)
                || !rule.ban().isZero()
                || !rule.maxWait().isZero()) {
            notes.add("This gives every caller that limit, and leaves out plans, credit, bans and waiting.");
        }
        Map<String, Object> view = Views.of("limit", spelled);
        view.putAll(findings(Preview.of(window, buckets, CALLERS)));
        return view;
    }

    static boolean isShorterThanAPeriod(Window window, List<Limit> limits) {
        long windowMicros = MicroClock.micros(Duration.between(window.totals().start(), window.to()));
        return limits.stream().anyMatch(limit -> limit.periodMicros() > windowMicros);
    }

    static Map<String, Object> findings(Preview preview) {
        return Views.of(
                "refusedShare", preview.refusedShare(),
                "error", preview.error(),
                "callersAffected", preview.callersAffected(),
                "callers",
                        preview.worstHit().stream()
                                .map(hit ->
                                        caller(hit.caller(), hit.allowed(), hit.refused(), hit.units(), hit.error()))
                                .toList());
    }

    static Map<String, Object> suggest(Rule rule, Window window) {
        Preview.Peaks peaks = Preview.peaksOf(window);
        if (peaks == null) {
            return Views.of("suggestion", null, "reason", "There has been no traffic to suggest a limit from.");
        }
        String step = Text.spell(window.step());
        // With few callers, the 99th of a hundred would be the very one who is hammering.
        boolean areFew = peaks.callers() < FEW_CALLERS;
        long usual = areFew ? peaks.p90() : peaks.p99();
        long suggested = new BigDecimal(Math.max(1, Math.min(Limit.MAX_COUNT / HEADROOM, usual) * HEADROOM))
                .round(new MathContext(1, RoundingMode.UP))
                .longValue();
        return Views.of(
                "peaks",
                        Views.of(
                                "callers",
                                peaks.callers(),
                                "median",
                                peaks.median(),
                                "p90",
                                peaks.p90(),
                                "p99",
                                peaks.p99(),
                                "max",
                                peaks.max()),
                "suggestion", suggested + (window.step() == Step.MINUTE ? "/min" : "/h"),
                "reason",
                        (peaks.callers() == 1
                                        ? "The one caller"
                                        : (areFew ? "90% of " : "99% of about ") + peaks.callers() + " callers")
                                + " asked for at most " + usual
                                + " in their busiest "
                                + step + ", and the busiest for " + peaks.max() + ". This leaves room for twice "
                                + usual + "."
                                + (BilledRule.isBilled(rule) ? " Keep the allowance beside it." : ""));
    }
}
