package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.insight.Preview;
import dev.ratelimit.internal.insight.Window;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.AccessEntry;
import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.rulebook.CallerOverride;
import dev.ratelimit.internal.rulebook.CallerTable;
import dev.ratelimit.internal.rulebook.Claims;
import dev.ratelimit.internal.store.LimitBucket;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Says whom a change would have refused, or why past traffic can't tell. It puts each caller to their own limits. */
record Replay(InsightOperations insight, Claims claims, AccessTargets targets) {
    private static final int WORST_HIT = 5;

    static Map<String, Object> unknown(String why) {
        return Views.of("unknown", why);
    }

    /** {@code limits} are those of the rule as it would be, which an annotation's rule doesn't hold itself. */
    Map<String, Object> ofRule(ActiveRule before, Rule after, List<Limit> limits, @Nullable String length) {
        List<Limit> all = Stream.concat(
                        limits.stream(), after.plans().values().stream().flatMap(List::stream))
                .distinct()
                .toList();
        List<Limit> kept = after.algorithm() != before.rule().algorithm()
                ? List.of()
                : Stream.concat(before.limits().stream(), before.rule().allLimits().stream())
                        .toList();
        List<String> notes = new ArrayList<>();
        if (!before.rule().plans().keySet().containsAll(after.plans().keySet())) {
            return unknown("Past traffic doesn't say who is on the new plan, so it can't tell whom this would refuse.");
        }
        if (!after.plans().isEmpty()) {
            notes.add("All of a caller's requests are put to the plan that they were last seen with.");
        }
        if (claims.mayBlock(after)) {
            notes.add("Limits that a LimitResolver gives to callers are left out.");
        }
        CallerTable<CallerOverride> overrides = before.overrides().callers();
        return replay(after, all, kept, length, notes, (digest, plan) -> {
            CallerTable.Item<CallerOverride> own = overrides == null ? null : overrides.get(digest);
            List<Limit> ofPlan = after.plans().getOrDefault(plan, limits);
            try {
                return own == null ? ofPlan : after.readLimits(own.value().limit());
            } catch (InvalidSettingException misfit) {
                return ofPlan;
            }
        });
    }

    Map<String, Object> ofCaller(
            Rule rule, Caller caller, List<Limit> limits, List<Limit> before, @Nullable String length) {
        return replay(
                rule,
                limits,
                before,
                length,
                new ArrayList<>(),
                (digest, plan) -> digest.equals(caller.digest()) ? limits : List.of());
    }

    /** A name that is revealed also finds the exemption of a range, or of a part of the key. */
    private boolean isExempt(String digest, String name) {
        if (claims.accessList().table(AccessEntry.Action.EXEMPT).get(digest) != null) {
            return true;
        }
        try {
            AccessTargets.Target target = targets.read(name, false);
            AccessEntry entry = claims.accessList().find(target.asContext(), true, List.of(target.caller()));
            return entry != null && entry.action() == AccessEntry.Action.EXEMPT;
        } catch (InvalidSettingException noCallersName) {
            return false;
        }
    }

    /** A limit that the summaries can't replay is left out if it is among the {@code kept}, and else leaves no answer. */
    private Map<String, Object> replay(
            Rule rule,
            List<Limit> all,
            List<Limit> kept,
            @Nullable String length,
            List<String> notes,
            BiFunction<String, String, List<Limit>> limitsOf) {
        if (insight.insight() == null) {
            return unknown("Insight is off, so there is no past traffic to try this on.");
        }
        if (rule.isAdaptive() || rule.isDivided()) {
            return unknown("This limit is shared, so whom it refuses depends on all callers at once.");
        }
        Window window = insight.window(rule.name(), length);
        if (window.totals().allowed() + window.totals().refused() == 0) {
            return unknown("The rule has had no traffic in this time to try this on.");
        }
        for (LimitBucket bucket : insight.bucketsOf(rule, all)) {
            String why = Preview.whyUnknown(window, bucket);
            if (why != null && !kept.contains(bucket.limit())) {
                return unknown(why);
            } else if (why != null) {
                notes.add("It leaves out " + bucket.limit() + ", which past traffic is too coarse for.");
            }
        }
        Map<List<Limit>, List<LimitBucket>> known = new HashMap<>();
        Function<List<Limit>, List<LimitBucket>> bucketsOf = limits -> known.computeIfAbsent(
                limits,
                same -> insight.bucketsOf(rule, limits).stream()
                        .filter(bucket -> Preview.whyUnknown(window, bucket) == null)
                        .toList());
        if (!all.isEmpty() && bucketsOf.apply(all).isEmpty()) {
            return unknown("Past traffic is too coarse to try these limits on.");
        }
        notes.addAll(InsightOperations.notesOn(window));
        if (window.requestsOfNobody() > 0) {
            notes.add("It leaves out " + window.requestsOfNobody()
                    + " of the requests, whose callers were forgotten or lacked the rule's key.");
        }
        if (window.source() == Window.Source.ALL_NODES) {
            notes.add("What other nodes have seen in the last 10 seconds may be missing.");
        }
        if (InsightOperations.isShorterThanAPeriod(window, all)) {
            notes.add(
                    "A limit's period is longer than this time, and everyone starts with a whole quota. So it may refuse more.");
        }
        if (BilledRule.isBilled(rule) || !rule.ban().isZero() || !rule.maxWait().isZero()) {
            notes.add("Credit, overage, bans and waiting are left out.");
        }
        boolean hasExemptions = !rule.limitsGuesses()
                && claims.accessList().table(AccessEntry.Action.EXEMPT).size() > 0;
        if (hasExemptions) {
            notes.add(
                    "Callers who are exempt now count as served. An exemption that can't be tied to a caller's name under this rule is left out.");
        }
        Map<String, Object> view = InsightOperations.findings(Preview.of(
                window,
                bucketsOf.apply(all),
                limitsOf.andThen(bucketsOf),
                (digest, name) -> hasExemptions && isExempt(digest, name),
                WORST_HIT));
        view.putAll(Views.of(
                "requests",
                window.totals().allowed() + window.totals().refused(),
                "refusedInFact",
                window.totals().refused(),
                "notes",
                notes));
        return view;
    }
}
