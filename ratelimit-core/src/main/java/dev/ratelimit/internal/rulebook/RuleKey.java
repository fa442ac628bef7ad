package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.MissingValueWarning;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Warnings;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads whom one rule counts a call for, and warns if its key tells no callers apart because a source never has a
 * value.
 *
 * <p>A key that an annotation or code states takes the place of the rule's own. But if all callers share one budget, it
 * can only say whose share of that budget the call is.
 */
final class RuleKey {

    private final Rule rule;
    private final List<Extension> extensions;
    private final Warnings warnings;
    private final MissingValueWarning own;
    private final MissingValueWarning stated;
    private final MissingValueWarning plan;
    private final @Nullable Conditions conditions;

    private final boolean hasOneBudget;
    private final boolean isLoginName;
    private final @Nullable List<KeyPart> sharedBy;

    RuleKey(Rule rule, List<Extension> extensions, Warnings warnings) {
        this.rule = rule;
        this.extensions = rule.hasOwnCounter() ? extensions : List.of();
        this.warnings = warnings;
        this.own = new MissingValueWarning(warnings, rule.name(), "key");
        this.stated = new MissingValueWarning(warnings, rule.name(), "stated key");
        this.plan = new MissingValueWarning(warnings, rule.name(), "plan");
        this.conditions = Conditions.of(rule, warnings);
        this.hasOneBudget = rule.hasOneBudget();
        this.isLoginName = rule.loginName() != null;
        this.sharedBy = rule.dividedBy() == null ? null : List.of(rule.dividedBy());
        // Under missing-key: refuse, each refusal names the missing part, so no warning is needed.
        if (rule.missingKey() == MissingKey.REFUSE
                || rule.allKeyParts().stream().noneMatch(RuleKey::mayAlwaysBeMissing)) {
            own.valueSeen();
        }
    }

    /** Whether {@code when} or {@code exempt} leaves the call out. */
    boolean skips(CallerContext context) {
        return conditions != null && conditions.skip(context);
    }

    /** Watches the key source in the rule's own {@code plan}. */
    MissingValueWarning missingPlan() {
        return plan;
    }

    /** The key of another version of the rule. */
    RuleKey of(Rule other, Budgets budgets) {
        return other.equals(rule) ? this : new RuleKey(other, budgets.extensionsOf(other), warnings);
    }

    /** Whether a stated key makes any difference. */
    boolean takesStatedKey() {
        return !hasOneBudget || sharedBy != null;
    }

    /** The key as it is, perhaps with parts missing. */
    Caller read(Callers callers, CallerContext context, @Nullable Caller statedKey) {
        if (statedKey == null || hasOneBudget) {
            return callers.of(rule.key(), context);
        }
        return isLoginName
                ? callers.of(statedKey.parts().stream()
                        .map(value -> Callers.underRule(value, rule))
                        .toList())
                : statedKey;
    }

    /** Whose share of a divided limit the call comes from. Null unless the rule has {@code fair-by}. */
    @Nullable
    Caller readSharer(Callers callers, CallerContext context, @Nullable Caller statedKey) {
        return sharedBy == null ? null : statedKey != null && hasOneBudget ? statedKey : callers.of(sharedBy, context);
    }

    /** Whom the rule counts for the key that was read. */
    Caller counted(Callers callers, CallerContext context, Caller read) {
        Caller caller = withAddress(callers, context, read);
        for (int i = 0; i < extensions.size(); i++) {
            caller = callers.of(extensions.get(i).counted(rule, caller.parts()));
        }
        return caller;
    }

    /** Applies {@code missing-key: address}. */
    Caller withAddress(Callers callers, CallerContext context, Caller read) {
        return read.missingPart() == null || rule.missingKey() != MissingKey.ADDRESS
                ? read
                : callers.of(read.parts().stream()
                        .map(value -> value.isMissing() ? Callers.fallback(context) : value)
                        .toList());
    }

    /** Takes the key and the sharer as they were read. */
    void watch(Caller key, @Nullable Caller sharer, CallerContext context, boolean isStated) {
        String missing = key.missingPart() != null || sharer == null ? key.missingPart() : sharer.missingPart();
        if (missing != null
                && rule.missingKey() == MissingKey.ADDRESS
                && Callers.fallback(context).equals(Callers.NOBODY)) {
            warnOfNobody(missing);
        } else if (missing != null && rule.missingKey() == MissingKey.SKIP && rule.countsRejections() && !isStated) {
            warnOfUncountedLogin(missing);
        } else if (isStated) {
            sawStated(!hasOneBudget ? key.missingPart() : sharer == null ? null : sharer.missingPart());
        } else if (!own.hasSeenValue()) {
            sawOwn(Stream.concat(Stream.of(key), Stream.ofNullable(sharer))
                    .flatMap(caller -> caller.parts().stream())
                    .toList());
        }
    }

    /** {@code user | ip} is meant for callers who never log in, too. */
    private static boolean mayAlwaysBeMissing(KeyPart part) {
        KeySource first = part.sources().get(0);
        return !first.isAlwaysThere()
                && (first.type() != KeySource.Type.USER || part.sources().size() == 1);
    }

    /** Takes a value for each of {@link Rule#allKeyParts}. */
    private void sawOwn(List<Caller.Value> values) {
        List<KeyPart> parts = rule.allKeyParts();
        for (int i = 0; i < parts.size(); i++) {
            KeySource first = parts.get(i).sources().get(0);
            Caller.Value value = values.get(i);
            if (mayAlwaysBeMissing(parts.get(i)) && !first.tag().equals(value.source())) {
                own.missed(() -> neverSeen(first.toString(), value.isMissing() ? null : value.source())
                        + " Check its spelling, and that it is set before the rule runs: a claim or a user needs"
                        + " Spring Security's login, and a path variable a pattern that names it.");
                return;
            }
        }
        own.valueSeen();
    }

    private void sawStated(@Nullable String missing) {
        if (missing != null && rule.missingKey() != MissingKey.REFUSE) {
            stated.missed(() -> neverSeen(missing, null) + " Check the key that the annotation or the code gives.");
        } else {
            stated.valueSeen();
        }
    }

    private String neverSeen(String source, @Nullable String otherSource) {
        String instead = otherSource != null
                ? "were counted by " + otherSource
                : rule.missingKey() == MissingKey.SKIP ? "passed uncounted" : "were counted by their address";
        return "The first " + MissingValueWarning.CALLS + " calls under rule '" + rule.name() + "' had no value for "
                + source + ", so they " + instead + ".";
    }

    private void warnOfNobody(String missing) {
        warnings.raise(
                rule.name(),
                "nobody",
                () -> "A call under rule '" + rule.name() + "' is outside any request and has no value for " + missing
                        + ", so all such calls share one bucket. If it comes from a job or a listener and that is what you want, use the key global to silence this warning. If it is a request's work on another thread, run it on a ThreadPoolTaskExecutor bean, as in supplyAsync(work, executor), or give it a key.");
    }

    private void warnOfUncountedLogin(String missing) {
        warnings.raise(
                rule.name(),
                "no login",
                () -> "A call under the login rule '" + rule.name() + "' has no value for " + missing
                        + ", so it passed uncounted. If the name is in a JSON body, give it in the annotation, as in"
                        + " key = {\"#login.username\", \"ip\"}.");
    }
}
