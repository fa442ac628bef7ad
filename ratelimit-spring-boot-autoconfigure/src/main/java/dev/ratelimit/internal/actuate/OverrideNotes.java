package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rulebook.ActiveRule;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What an operator should know of the limits that they have just set.
 *
 * @param before the rule as it was before the override
 * @param caller null for the whole rule
 * @param earlier the caller's earlier override
 */
record OverrideNotes(
        ActiveRule before,
        @Nullable Caller caller,
        @Nullable String earlier,
        List<Limit> limits) {

    /** A caller's plan is not known here, so it shows all that they may have had. */
    Map<String, Object> replaces() {
        Map<String, Object> view = new LinkedHashMap<>();

        view.put("limit", earlier == null ? Views.limits(before.limits()) : List.of(earlier.split(", ", -1)));
        if (caller != null && earlier == null) {
            Map<String, Object> plans = new TreeMap<>();
            before.rule().plans().forEach((plan, own) -> plans.put(plan, Views.limits(own)));
            view.put("plans", plans);
        }
        return view;
    }

    /** For a caller whose plan is not known. */
    List<String> notes(Mode mode) {
        Stream<Limit> ofPlans = caller == null
                ? Stream.empty()
                : before.rule().plans().values().stream().flatMap(List::stream);
        List<String> notes =
                notes(mode, Stream.concat(before.limits().stream(), ofPlans).toList());
        if (ChangeEffects.hasOtherPeriod(before.rule(), limits)) {
            notes.add("If a customer's allowance had another period, their next call moves the end of the current"
                    + " billing period. Once that period has ended, removing the override doesn't reopen it.");
        }
        return notes;
    }

    List<String> notes(Mode mode, List<Limit> replaced) {
        List<String> notes = new ArrayList<>();
        List<Limit> dropped = replaced.stream()
                .filter(old ->
                        limits.stream().noneMatch(limit -> limit.periodLabel().equals(old.periodLabel())))
                .distinct()
                .toList();
        if (!dropped.isEmpty() && limits.stream().anyMatch(limit -> limit.count() > 0)) {
            notes.add("It replaces all limits, so these no longer apply: " + String.join(", ", Views.limits(dropped))
                    + ". To keep one, add it after a comma.");
        }
        if (caller == null && !before.rule().plans().isEmpty()) {
            notes.add("Callers on the plans "
                    + String.join(", ", new TreeSet<>(before.rule().plans().keySet())) + " keep their plan's limits.");
        }
        if (caller == null && before.overrides().hasCallers()) {
            notes.add("Callers with an override of their own keep it.");
        }
        if (caller != null
                && caller.source().equals(Caller.Value.GIVEN)
                && !before.rule().match().isEmpty()) {
            notes.add("It applies only where your code gives this key. Requests that the rule matches are counted by "
                    + before.rule().key() + ".");
        }
        if (caller != null && !before.rule().ban().isZero()) {
            notes.add("If they are banned now, the ban goes on. To end it, reset their usage.");
        }
        long cost = before.rule().cost();
        if (caller != null
                && !BilledRule.isBilled(before.rule())
                && limits.stream()
                        .anyMatch(limit -> !limit.isConcurrent() && limit.count() > 0 && limit.burst() < cost)) {
            notes.add("A call costs " + cost + ", which is more than this allows, so such calls are always refused.");
        }
        if (caller != null && before.rule().exempt() != null) {
            notes.add("It has no effect on a caller who is exempt: "
                    + before.rule().exempt().entries() + ".");
        }
        if (BilledRule.isBilled(before.rule())
                && limits.stream()
                        .anyMatch(limit -> limit.count() == 0 && limit.equals(BilledRule.allowanceAmong(limits)))) {
            notes.add("An allowance of zero still serves from credit and overage. To block, give 0/min.");
        }
        if (mode != Mode.ENFORCE) {
            notes.add("The rule's mode is " + Text.spell(mode) + ", so it refuses nobody. Set the mode enforce.");
        }
        return notes;
    }
}
