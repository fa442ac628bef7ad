package dev.ratelimit.internal.login;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.KeyPart;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Gives a login rule its defaults, and refuses the settings that can't go with {@code count: failed-logins}. */
public final class LoginReader implements FeatureReader {

    /** Has no settings, and checks the limits that an operator or a resolver gives. */
    private record RatesOnly() implements RuleExtension {
        @Override
        public void check(List<Limit> limits) {
            if (limits.stream().anyMatch(Limit::isConcurrent)) {
                throw new InvalidSettingException(
                        "Failed logins are counted only against a rate.", "Write one, such as 5/15m.");
            }
        }
    }

    @Override
    public Map<String, String> defaults(RuleSettings settings) {
        Map<String, String> defaults = new HashMap<>();
        boolean isLoginRule = settings.is("count", "failed-logins");
        if (isLoginRule) {
            defaults.putAll(Map.of("key", "login-name, ip", "max-wait", "30s"));
        }
        // A request with no login name tries no login, so a rule by that name lets it pass.
        if (settings.has("key") ? settings.read("key", () -> needsName(settings.items("key"))) : isLoginRule) {
            defaults.put("missing-key", "skip");
        }
        return defaults;
    }

    private static boolean needsName(List<String> key) {
        return key.stream()
                .map(KeyPart::parse)
                .anyMatch(
                        part -> part.sources().stream().allMatch(source -> source.type() == KeySource.Type.LOGIN_NAME));
    }

    @Override
    public @Nullable RuleExtension read(RuleSettings settings) {
        return settings.is("count", "failed-logins") ? new RatesOnly() : null;
    }

    @Override
    public void check(Rule rule, RuleSettings settings) {
        if (rule.countsRejections()) {
            settings.refuseIf(
                    rule.resetOnSuccess() && !rule.match().isEmpty(),
                    "reset-on-success",
                    "A guesser could clear the count with any request that gives the name and succeeds.",
                    "Remove it. On a rule with no match, an annotated login method may use it.");
            settings.check("limit", () -> new RatesOnly().check(rule.allLimits()));
            settings.refuseBeside("count: failed-logins", rule, "cost", "costs", "fair-by", "priorities");
            if (rule.algorithm() == Algorithm.LEAKY_BUCKET) {
                settings.refuseBeside("count: failed-logins", rule, "algorithm");
            }
        }
    }
}
