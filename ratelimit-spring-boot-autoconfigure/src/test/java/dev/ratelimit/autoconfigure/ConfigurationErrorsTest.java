package dev.ratelimit.autoconfigure;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.ratelimit.internal.settings.InvalidSettingAnalyzer;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.diagnostics.FailureAnalysis;

class ConfigurationErrorsTest {
    private static String analysisOf(NodeBuilder builder) {
        FailureAnalysis analysis = new InvalidSettingAnalyzer()
                .analyze(catchThrowable(() -> builder.plain().close()));
        return requireNonNull(analysis).getDescription() + " " + analysis.getAction();
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", quoteCharacter = '`', textBlock = """
            r: {limit: 100}                                   => ratelimit.rules.r.limit: '100' is not a limit. Write a limit such as
            r: {limit: "1,000/min"}                           => without separators
            r: {match: /a}                                    => ratelimit.rules.r.limit: It is missing
            r:                                                => ratelimit.rules.r.limit: It is missing
            r: 5/min                                          => ratelimit.rules.r is a group of settings
            r: {limit: 1/s, mathc: /a}                        => In place of 'mathc', use one of [match,
            r: {limit: 1/s, match: api/**}                    => ratelimit.rules.r.match: 'api/**' is not a route
            r: {limit: 1/s, match: "/a/{b"}                   => '/a/{b' is not a path pattern
            r: {limit: 1/s, match: FETCH /a}                  => 'FETCH' is not an HTTP method
            r: {limit: 1/s, except: /a}                       => no match
            r: {limit: 1/s, key: cookie}                      => ratelimit.rules.r.key: 'cookie' is not a key source
            r: {limit: 1/s, key: }                            => YAML reads # as a comment
            r: {limit: 1/s, key: [header: X]}                 => no space after the colon
            r: {limit: 1/s, key: "bean:nobody"}               => names no KeyResolver bean
            r: {limit: 1/s, exempt: example.com}              => exempt: Entry 1, which may hold a secret, is not an address
            r: {limit: 1/s, when: 10.0.0.0/33}                => '10.0.0.0/33' is not an address
            r: {limit: 3/min, cost: 4}                        => ratelimit.rules.r.cost: A cost of 4 can never fit
            r: {limit: 3/min, costs: {POST: 1.5}}             => ratelimit.rules.r.costs.POST: '1.5'
            r: {limit: 1/s, ban: 15}                          => ratelimit.rules.r.ban: '15' is not a duration
            r: {limit: 1/s, max-wait: 1h}                     => max-wait: '1h' is out of range
            r: {limit: adaptive, key: ip}                     => so it takes no key
            r: {limit: adaptive min 9 max 8}                  => a max from there up
            r: {limit: [adaptive, 5/s]}                       => in a rule of its own
            r: {limit: adaptive, ban: 1m}                     => ban: It doesn't go with an adaptive limit
            r: {limit: 9/s, fair-by: ip, weights: {pro: 0}}   => Write one from 1 to 100
            r: {limit: 9/s, weights: {anonymous: 2}}          => Add fair-by
            r: {limit: 9/s, key: ip, fair-by: ip}             => Write key: global
            r: {limit: 9/s, priorities: {low: 'plan:free'}}   => Set ratelimit.plan
            r: {limit: 9/s, priorities: {high: /a}}           => use one of [critical, low]
            r: {limit: 5001/s, algorithm: sliding-log}        => above 5000
            r: {limit: 1/s burst 5, algorithm: fixed-window}  => has a burst
            r: {limit: 1 concurrent, lease: 1s}               => ratelimit.rules.r.lease
            r: {limit: 1/s, plans: {pro: 2/s}}                => Set ratelimit.plan
            r: {limit: 1/s, plans: {pro+: 2/s}}               => characters that Spring would drop
            r: {limit: 9/s, scope: global}                    => ratelimit.rules.r.scope: A global rule needs a region
            r: {limit: 1/s, plan: user, plans: {a-b: 2/s, ab: 3/s}} => as one name
            {a-b: {limit: 1/s}, ab: {limit: 2/s}}             => as one name
            """)
    void aBadRuleIsNamedWithItsFix(String rule, String complaint) {
        assertThat(analysisOf(Node.withRules(rule))).contains(complaint);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", quoteCharacter = '`', textBlock = """
            timout: 1s                                         => 'ratelimit.timout' is not a property
            timeout: 100                                       => ratelimit.timeout: '100' is not a duration
            trusted-proxies: 10.*                              => ratelimit.trusted-proxies: '10.*'
            forwarded-header: 'A, B'                           => ratelimit.forwarded-header: 'A, B' is not the name of one header
            redis: {connect-timeout: 5}                        => ratelimit.redis.connect-timeout: '5' is not a duration
            redis: {ssl: {bundle: a}}                          => It applies only to ratelimit.redis.url
            redis: {url: "redis://127.0.0.1:1", ssl: {bundle: a}} => ratelimit.redis.ssl.bundle: 'a' is not an SSL bundle
            ipv6-prefix: 129                                   => ratelimit.ipv6-prefix: '129'
            instances: 0                                       => ratelimit.instances: '0'
            zone: Mars                                         => ratelimit.zone: 'Mars'
            headers: draft-11                                  => ratelimit.headers: 'draft-11'
            redis: {url: "localhost:6379"}                     => ratelimit.redis.url: The value is not a Redis URL
            region: {name: ap, shares: {eu: 1, us: 1}}         => The region 'ap' is not among [eu, us]
            region: {name: eu, shares: {eu: 1, us: 0}}         => ratelimit.region.shares.us: '0' is not a weight
            region: {name: eu, shares: {eu: 1, us: 50%}}       => Only some of the weights
            region: {shares: {eu: 1}}                          => ratelimit.region.name: It is missing
            region: {name: eu, shares: {eu: 1, us: 1}}, rules: {r: {limit: 1/s, scope: global}} => nothing for the region 'us'
            """)
    void aBadSettingIsNamedWithItsFix(String setting, String complaint) {
        assertThat(analysisOf(new NodeBuilder().yaml("ratelimit: {" + setting + "}")))
                .contains(complaint);
    }

    @Test
    void aMistypedVariableIsNamed() {
        assertThat(analysisOf(new NodeBuilder().variables(Map.of("RATELIMIT_RULES_API_LIMT", "1/s"))))
                .contains("'RATELIMIT_RULES_API_LIMT'");
    }

    @ParameterizedTest
    @ValueSource(strings = {"rules.r.mode", "rules.r.algorithm", "enabled", "on-failure"})
    void anUnknownChoiceIsNamed(String property) {
        assertThatThrownBy(() -> new NodeBuilder()
                        .set("ratelimit.rules.r.limit=1/s", "ratelimit." + property + "=typo")
                        .plain())
                .hasStackTraceContaining("'ratelimit." + property + "'")
                .hasStackTraceContaining("typo");
    }
}
