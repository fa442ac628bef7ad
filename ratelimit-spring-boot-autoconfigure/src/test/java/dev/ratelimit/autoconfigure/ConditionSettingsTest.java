package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Attempt;
import dev.ratelimit.internal.config.FeatureReader;
import dev.ratelimit.internal.config.RuleReader;
import dev.ratelimit.internal.config.RuleSettings;
import dev.ratelimit.internal.rule.InvalidSettingException;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.testing.Node;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** How conditions and plans are read, and what they do outside a request. */
class ConditionSettingsTest {
    @AutoClose
    private static final Node NODE = Node.withRules("""
            job: {key: "claim:org", when: "header:Mode=bulk", exempt: "claim:org=ours", limit: 0/day}
            both: {when: [method=GET, method=POST], limit: 1/s}
            rpc: {match: GRPC /**, when: "param:mode", limit: 1/s}
            planless: {plan: "claim:plan", limit: 1/s}
            """).plain();

    /** Takes names and values in turn. */
    private static Rule read(String... settings) {
        Map<String, List<String>> typed = new LinkedHashMap<>(Map.of("limit", List.of("1/s")));
        for (int i = 0; i < settings.length; i += 2) {
            typed.put(settings[i], List.of(settings[i + 1]));
        }
        List<FeatureReader> features =
                NODE.context().getBeanProvider(FeatureReader.class).stream().toList();
        return new RuleReader(NODE.bean(RuleSettings.Application.class), features).read("r", typed);
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", quoteCharacter = '`', textBlock = """
            cookie:id=1                   => 'cookie:id=1' is not an address, a CIDR range or another condition
            param:mode=bulk | batch       => Each side of a | needs its own source
            user=auth0|123                => write | as \\|
            role=ADMIN                    => write role:NAME
            ip=10.*                       => is not an address
            header:A=                     => has nothing after the =
            header:A!=1                   => has an operator other than =
            header:A == 1                 => has an operator other than =
            header:X-*                    => has a * in its source
            header:A=~bot                 => looks like a regular expression
            header:A=.*bot.*              => looks like a regular expression
            param:mode='bulk'             => has its value in quotes
            param:a=1 && role:X           => looks like two conditions
            param:a=1, param:b=2          => looks like two conditions
            method=HEAD                   => GET covers HEAD
            global                        => is the same for every call
            bean:nobody=1                 => names no KeyResolver bean
            header:A=${UNSET}             => has a placeholder that was not resolved
            """)
    void aBadConditionIsNamedWithItsFix(String condition, String complaint) {
        assertThatThrownBy(() -> read("when", condition))
                .isInstanceOf(InvalidSettingException.class)
                .hasMessageContainingAll("ratelimit.rules.r.when: ", complaint);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "exempt: hunter2",
                "exempt: 'header:X-Probe hunter2'",
                "exempt: 'header:X-Probe=a,hunter2'",
                "exempt: 'header:X-Probe=a|hunter2'",
                "exempt: 'ip=hunter2'",
                "exempt: 'method=hunter2'",
                "exempt: 'bean:nobody=hunter2'",
                "exempt: {header:X-Probe=hunter2}",
                "exempt: 10.0.0.1, header:X-Probe=hunter2",
                "'exempt[1]': header:X-Probe=hunter2"
            })
    void noComplaintShowsASecret(String setting) {
        assertThatThrownBy(
                        () -> Node.withRules("r: {limit: 1/s, " + setting + "}").plain())
                .hasStackTraceContaining("ratelimit.rules.r.")
                .hasRootCauseInstanceOf(InvalidSettingException.class)
                .rootCause()
                .hasMessageNotContaining("hunter2");
    }

    @Test
    void aRuleShowsNoSecretAndChangesWithIt() {
        Rule rule = read("exempt", "header:X-Probe=hunter2");

        assertThat(rule.toString()).contains("header:X-Probe=***").doesNotContain("hunter2");
        assertThat(rule).isEqualTo(read("exempt", "header:X-Probe=hunter2"));
        assertThat(rule).isNotEqualTo(read("exempt", "header:X-Probe=hunter3"));
    }

    @ParameterizedTest
    @CsvSource(delimiterString = "=>", textBlock = """
            claim:plan => *bot*          => a plan's name is no pattern
            claim:plan => 203.0.113.0/24 => Write plan: ip on the rule
            role       => 2001:db8::/32  => Write plan: ip on the rule
            role       => role:admin     => name the plan as the role
            role       => anonymous      => none is named for a role
            ip         => pro            => is not an address or a CIDR range
            method     => pro            => method has no such value
            roles      => pro            => Or write role alone
            """)
    void aPlanThatCanNeverMatchIsRefused(String source, String plan, String complaint) {
        assertThatThrownBy(() -> read("plan", source, "plans." + plan, "2/s")).hasMessageContaining(complaint);
        assertThatThrownBy(() -> read("plan", source, "fair-by", "user", "weights." + plan, "2"))
                .hasMessageContaining(complaint);
    }

    @Test
    void twoNamesForOnePlanAreRefused() {
        assertThatThrownBy(() -> read("plan", "ip", "plans.10.0.0.0/8", "2/s", "plans.10.1.0.0/8", "3/s"))
                .hasMessageContaining("'10.1.0.0/8' can never match");
        assertThatThrownBy(() -> read("plan", "role", "plans.admin", "2/s", "plans.ROLE_ADMIN", "3/s"))
                .hasMessageContaining("'role_admin' can never match");
    }

    @ParameterizedTest
    @ValueSource(strings = {"'*bot*'", "203.0.113.0/24", "203.0.113.7", "'2001:db8::1'"})
    void aPlanWithoutItsBracketsIsRefused(String plan) {
        assertThatThrownBy(() -> Node.withRules("r: {limit: 1/s, plan: ip, plans: {" + plan + ": 2/s}}")
                        .plain())
                .hasStackTraceContaining("\"[");
    }

    @ParameterizedTest
    @CsvSource({
        "when,header:A,false",
        "when,10.0.0.0/8,false",
        "when,role:A,true",
        "exempt,claim:org=a,true",
        "plan,header:Plan,false",
        "plan,claim:plan,true"
    })
    void aRuleWaitsForTheLoginOnlyIfItReadsIt(String setting, String value, boolean waits) {
        assertThat(read("match", "/**", "key", "ip", setting, value).runsAfterSecurity())
                .isEqualTo(waits);
        if (waits) {
            assertThatThrownBy(() -> read("match", "/**", "key", "ip", setting, value, "stage", "before-security"))
                    .hasMessageContaining("known only after Spring Security");
        }
    }

    @Test
    void settingsWithNoEffectAreReported() {
        assertThat(String.join("\n", NODE.warnings()))
                .contains(
                        "both.when: All of its entries must hold", "rpc.when: Only an HTTP", "planless.plan: Nothing");
    }

    @Test
    void codeGivesAConditionItsValueOrIsWarned() {
        Attempt theirs = NODE.limiter().attempt("job").caller("claim:org", "theirs");
        Attempt ours = NODE.limiter().attempt("job").caller("claim:org", "ours");

        assertThat(theirs.caller("header:Mode", "bulk").acquire().isAllowed()).isFalse();
        assertThat(theirs.caller("header:Mode", "single").acquire().isAllowed()).isTrue();
        assertThat(ours.caller("header:Mode", "bulk").acquire().isAllowed()).isTrue();
        assertThat(NODE.warnings()).noneMatch(text -> text.contains("job.when"));
        assertThat(NODE.limiter().tryAcquire("job", "theirs").isAllowed()).isTrue();
        assertThat(NODE.warnings()).anyMatch(text -> text.contains("job.when: A call outside any request"));
    }
}
