package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rulebook.ActiveRule;
import dev.ratelimit.internal.store.Budget;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * What a call says of its customer's terms. What it doesn't know is taken from their last known terms.
 *
 * @param guess what applies to a customer of whom nothing else is known
 */
record StatedTerms(Terms guess, boolean knowsPlan, boolean knowsLimits, boolean knowsAnchor) {
    static StatedTerms unknown(Terms guess) {
        return new StatedTerms(guess, false, false, false);
    }

    boolean knowsAll() {
        return knowsPlan && knowsLimits && knowsAnchor;
    }

    /** A last known plan has the limits that the rule gives it today. */
    Terms over(@Nullable Terms last, ActiveRule rule) {
        if (last == null || knowsAll()) {
            return guess;
        }
        String plan = knowsPlan ? guess.plan() : last.plan();
        String own = knowsLimits ? guess.ownLimits() : last.ownLimits();
        long anchorMicros = knowsAnchor ? guess.anchorMicros() : last.anchorMicros();
        Budget budget = budgetOf(plan, own, rule);
        // A block says nothing of what was bought.
        return budget.isBlock() && Allowance.of(budget).isUnlimited()
                ? new Terms(
                        plan,
                        own,
                        anchorMicros,
                        last.allowance(),
                        last.overageCap(),
                        last.periodMicros(),
                        last.months())
                : Terms.of(plan, own, anchorMicros, Allowance.of(budget).limit());
    }

    static Budget budgetOf(String plan, String ownLimits, ActiveRule rule) {
        return ownLimits.isEmpty()
                ? rule.budgetOfPlan(plan.isEmpty() ? null : plan)
                : rule.custom().apply(ownLimits);
    }

    void writeTo(DataOutput out) throws IOException {
        guess.writeTo(out);
        out.writeBoolean(knowsPlan);
        out.writeBoolean(knowsLimits);
        out.writeBoolean(knowsAnchor);
    }

    static StatedTerms readFrom(DataInput in) throws IOException {
        return new StatedTerms(Terms.readFrom(in), in.readBoolean(), in.readBoolean(), in.readBoolean());
    }
}
