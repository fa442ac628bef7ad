package dev.ratelimit.internal.lease;

import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.Algorithm;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.RuleExtension;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The setting of a rule that has a {@code lease}. */
public record LeasedRule(Duration length) implements RuleExtension {
    private static final Duration MAX_LENGTH = Duration.ofMinutes(1);

    /** Reads {@code lease}, and refuses the settings that need every call to reach the store. */
    public static final class Reader implements FeatureReader {
        @Override
        public @Nullable LeasedRule read(RuleSettings settings) {
            Duration length = settings.duration("lease", MAX_LENGTH);
            return length.isZero() ? null : new LeasedRule(length);
        }

        @Override
        public void check(Rule rule, RuleSettings settings) {
            if (!lengthOf(rule).isZero()) {
                settings.check(
                        "lease",
                        () -> refuseIf(rule.algorithm() != Algorithm.TOKEN_BUCKET
                                || rule.countsOutcome()
                                || !rule.ban().isZero()
                                || rule.allLimits().stream().anyMatch(Limit::isConcurrent)));
            }
        }
    }

    /** Zero if the rule has no lease. */
    public static Duration lengthOf(Rule rule) {
        LeasedRule leased = rule.extension(LeasedRule.class);
        return leased == null ? Duration.ZERO : leased.length;
    }

    @Override
    public void check(List<Limit> limits) {
        refuseIf(limits.stream().anyMatch(Limit::isConcurrent));
    }

    private static void refuseIf(boolean mustBeExact) {
        if (mustBeExact) {
            throw new InvalidSettingException(
                    "A lease works only on a token bucket with no concurrency limit, count, reset-on-success or ban.",
                    "Remove the lease, or move the rest to a rule of its own.");
        }
    }

    @Override
    public Map<String, Object> describe() {
        return Map.of("lease", length.toString());
    }
}
