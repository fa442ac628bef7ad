package dev.ratelimit.autoconfigure;

import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.SecuritySide;
import dev.ratelimit.internal.settings.RuleProperties;
import java.util.List;

/** Checks {@code stage} and {@code count: failed-logins} against the rest of a rule. */
final class LoginSettings {
    private LoginSettings() {}

    /** A request with no login name tries no login, so by default a rule by that name lets it pass. */
    static MissingKey missingKey(RuleProperties typed, List<KeyPart> key) {
        boolean needsName = key.stream()
                .anyMatch(
                        part -> part.sources().stream().allMatch(source -> source.type() == KeySource.Type.LOGIN_NAME));
        return typed.missingKey() != null ? typed.missingKey() : needsName ? MissingKey.SKIP : MissingKey.ADDRESS;
    }

    static void check(Rule rule, String prefix) {
        if (rule.stage() != null && rule.match().isEmpty()) {
            throw Values.invalid(
                    prefix + "stage", "The rule has no match, so no filter applies it.", "Add match, or remove it.");
        }
        if (rule.stage() == SecuritySide.BEFORE_SECURITY
                && (rule.allSources().anyMatch(KeySource::isOfTheLogin) || rule.exemptsLogins() || rule.readsPlan())) {
            throw Values.invalid(
                    prefix + "stage",
                    "A user, a claim, a plan or a role is known only after Spring Security, and the rule's key is "
                            + rule.key() + ".",
                    "Remove the stage, or count by what needs no login, such as [login-name, ip].");
        }
        if (!rule.guardsLogin()) {
            return;
        }
        if (rule.resetOnSuccess() && !rule.match().isEmpty()) {
            throw Values.invalid(
                    prefix + "reset-on-success",
                    "A guesser could clear the count with any request that gives the name and succeeds.",
                    "Remove it. On a rule with no match, an annotated login method may use it.");
        }
        String misfit = rule.cost() != 1
                ? "cost"
                : !rule.costs().isEmpty()
                        ? "costs"
                        : rule.algorithm() == Algorithm.LEAKY_BUCKET
                                ? "algorithm"
                                : rule.sharing() == null ? null : rule.fairBy() == null ? "priorities" : "fair-by";
        if (misfit != null) {
            throw Values.invalid(
                    prefix + misfit,
                    "It doesn't go with count: failed-logins.",
                    "Remove it, or move it to a rule of its own.");
        }
    }
}
