package dev.ratelimit.internal.rulebook;

import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.MissingKey;
import dev.ratelimit.internal.rule.MissingValueWarning;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import java.util.List;

/** Warns of a rule whose key tells no callers apart, because a source never has a value. */
public final class KeyWatch {
    private final Rule rule;
    private final Warnings warnings;
    private final MissingValueWarning own;
    private final MissingValueWarning stated;

    KeyWatch(Rule rule, Warnings warnings) {
        this.rule = rule;
        this.warnings = warnings;
        this.own = new MissingValueWarning(warnings, rule.name(), "key");
        this.stated = new MissingValueWarning(warnings, rule.name(), "stated key");
        // Under missing-key: refuse, each refusal names the missing part, so no warning is needed.
        if (rule.missingKey() == MissingKey.REFUSE
                || rule.allKeyParts().stream().noneMatch(KeyWatch::mayAlwaysBeMissing)) {
            own.valueSeen();
        }
    }

    /** {@code user | ip} is meant for callers who never log in, too. */
    private static boolean mayAlwaysBeMissing(KeyPart part) {
        KeySource first = part.sources().get(0);
        return !first.isAlwaysThere()
                && (first.type() != KeySource.Type.USER || part.sources().size() == 1);
    }

    /** Whether the rule's own key has had a value, so that further calls need not be watched. */
    boolean isSatisfied() {
        return own.hasSeenValue();
    }

    /** Takes a value for each of {@link Rule#allKeyParts}. */
    void sawOwn(List<Caller.Value> values) {
        List<KeyPart> parts = rule.allKeyParts();
        for (int i = 0; i < parts.size(); i++) {
            KeySource first = parts.get(i).sources().get(0);
            Caller.Value value = values.get(i);
            if (mayAlwaysBeMissing(parts.get(i)) && !first.tag().equals(value.source())) {
                own.missed(
                        () -> neverSeen(first.toString(), value) + " Check its spelling, and that it is set before the"
                                + " rule runs: a claim or a user needs Spring Security's login, and a path variable a pattern that names it.");
                return;
            }
        }
        own.valueSeen();
    }

    /** For a key that an annotation or code gave. */
    void sawStated(List<Caller.Value> values) {
        for (Caller.Value value : values) {
            if (value.isMissing() && rule.missingKey() != MissingKey.REFUSE) {
                stated.missed(
                        () -> neverSeen(value.text(), value) + " Check the key that the annotation or the code gives.");
                return;
            }
        }
        stated.valueSeen();
    }

    private String neverSeen(String source, Caller.Value value) {
        String instead = !value.isMissing()
                ? "were counted by " + value.source()
                : rule.missingKey() == MissingKey.SKIP ? "passed uncounted" : "were counted by their address";
        return "The first " + MissingValueWarning.CALLS + " calls under rule '" + rule.name() + "' had no value for "
                + source + ", so they " + instead + ".";
    }

    void sawNobody(Caller.Value missing) {
        warnings.raise(
                rule.name(),
                "nobody",
                () -> "A call under rule '" + rule.name() + "' is outside any request and has no value for "
                        + missing.text()
                        + ", so all such calls share one bucket. That is right for a job or a listener, and the key global says so. If it is a"
                        + " request's work, run it on a ThreadPoolTaskExecutor bean, as in supplyAsync(work, executor), or give it a key.");
    }

    void sawUncountedLogin(Caller.Value missing) {
        warnings.raise(
                rule.name(),
                "no login",
                () -> "A call under the login rule '" + rule.name() + "' has no value for " + missing.text()
                        + ", so it passed uncounted. If the name is in a JSON body, give it in the annotation, as in"
                        + " key = {\"#login.username\", \"ip\"}.");
    }

    void sawShadowFail(RuntimeException failure) {
        warnings.raise(
                rule.name(),
                "shadow",
                () -> "The shadow rule '" + rule.name() + "' failed and was skipped: " + Text.quote(failure.toString())
                        + ". Mend that before you enforce it, or such requests will fail.");
    }
}
