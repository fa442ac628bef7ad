package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.billing.BilledRule;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Mode;
import dev.ratelimit.internal.rule.Rule;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** What a change of limits does to the counts and the billing periods that callers already have. */
final class ChangeEffects {
    private final Rule before;
    private final Rule after;
    private final Set<String> notes = new LinkedHashSet<>();
    private final Set<String> uncounted = new LinkedHashSet<>();
    private boolean movesPeriods;

    private ChangeEffects(Rule before, Rule after) {
        this.before = before;
        this.after = after;
    }

    static ChangeEffects ofOverride(Rule rule, List<Limit> limitsBefore, List<Limit> limitsAfter) {
        ChangeEffects effects = new ChangeEffects(rule, rule);
        effects.compare(limitsBefore, limitsAfter, "their");
        return effects;
    }

    /** Each rule's own limits are given apart, since an annotation's rule doesn't hold those in force. */
    static ChangeEffects ofRule(Rule before, List<Limit> limitsBefore, Rule after, List<Limit> limitsAfter) {
        ChangeEffects effects = new ChangeEffects(before, after);
        effects.compare(limitsBefore, limitsAfter, "each customer's");
        Set<String> plans = new TreeSet<>(before.plans().keySet());
        plans.addAll(after.plans().keySet());
        for (String plan : plans) {
            effects.compare(
                    before.plans().getOrDefault(plan, limitsBefore),
                    after.plans().getOrDefault(plan, limitsAfter),
                    "each customer's");
        }
        if (BilledRule.isBilled(after) && !before.key().equals(after.key())) {
            effects.notes.add("Use and credit stay under each customer's present name. Where the new key gives"
                    + " another name, the customer starts with a fresh allowance and no credit.");
        }
        if (BilledRule.isBilled(after) && after.mode() == Mode.DISABLED) {
            effects.notes.add("A rule that is off bills nothing. To refuse nobody and still bill, run it in shadow.");
        }
        if (after.mode() == Mode.ENFORCE
                && !after.httpMatch().isEmpty()
                && limitsAfter.stream()
                        .anyMatch(limit -> limit.count() == 0 && !limit.equals(allowanceOf(after, limitsAfter)))) {
            effects.notes.add("A limit of zero refuses every request. If the rule matches your login page, nobody can"
                    + " log in there, not even to take this back.");
        }
        return effects;
    }

    /** Whether a billed customer who loses these limits may get periods of another length. */
    static boolean hasOtherPeriod(Rule rule, List<Limit> own) {
        ChangeEffects effects = ofOverride(rule, own, rule.limits());
        rule.plans().values().forEach(ofPlan -> effects.compare(own, ofPlan, "their"));
        return effects.movesPeriods;
    }

    private void compare(List<Limit> limitsBefore, List<Limit> limitsAfter, String whose) {
        Limit sold = allowanceOf(before, limitsBefore);
        Limit toSell = allowanceOf(after, limitsAfter);
        if (sold != null && toSell != null && sold.periodMicros() != toSell.periodMicros()) {
            movesPeriods = true;
            notes.add("Billing periods of " + lengthOf(sold) + " become periods of " + lengthOf(toSell)
                    + ". That moves the end of " + whose
                    + " current period at their next call, and every new period has a fresh allowance.");
        }
        limitsAfter.stream()
                .filter(limit -> !limit.isConcurrent() && limit.count() > 0 && !limit.equals(toSell))
                .filter(limit -> before.algorithm() != after.algorithm()
                        || limitsBefore.stream()
                                .noneMatch(old -> old.periodLabel().equals(limit.periodLabel())))
                .forEach(limit -> uncounted.add(limit.toString()));
    }

    /** Null if the rule is not billed, or if the limits only stop a customer, which leaves their period alone. */
    private static @Nullable Limit allowanceOf(Rule rule, List<Limit> limits) {
        if (!BilledRule.isBilled(rule)) {
            return null;
        }
        return limits.isEmpty() ? BilledRule.unlimitedUnder(rule) : BilledRule.allowanceAmong(limits);
    }

    private static String lengthOf(Limit allowance) {
        boolean isOfMonths = allowance.months() > 0;
        if (!isOfMonths && allowance.periodMicros() % Limit.DAY_MICROS != 0) {
            return allowance.periodLabel();
        }
        long number = isOfMonths ? allowance.months() : allowance.periodMicros() / Limit.DAY_MICROS;
        return number + (isOfMonths ? " month" : " day") + (number == 1 ? "" : "s");
    }

    List<String> notes() {
        List<String> all = new ArrayList<>(notes);
        if (!uncounted.isEmpty()) {
            all.add("What was used under the present limits doesn't count against " + String.join(", ", uncounted)
                    + ", since each period and each algorithm has a count of its own.");
        }
        return all;
    }

    /** Null if the change can be taken back whole. */
    @Nullable
    String irreversible() {
        return movesPeriods ? "Once a billing period has ended, taking this change back doesn't reopen it." : null;
    }
}
