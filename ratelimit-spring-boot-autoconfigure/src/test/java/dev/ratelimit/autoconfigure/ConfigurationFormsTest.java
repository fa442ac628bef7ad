package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.internal.rule.FailurePolicy;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.settings.ConfiguredRules;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.core.env.PropertySource;

class ConfigurationFormsTest {
    private static Map<String, Rule> rulesOf(NodeBuilder builder) {
        try (Node node = builder.plain()) {
            return node.bean(Rulebook.class).configured();
        }
    }

    @Test
    void untidyConfigurationReadsAsTidy() {
        Map<String, Rule> tidy = rulesOf(Node.withRules("""
                api:
                  match: [POST /a, "/b/{id:\\\\d{1,3}}"]
                  key: [header:X-Key | ip, route]
                  limit: [20/s, 5000/h]
                  algorithm: sliding-window
                  on-failure: open
                  ban: 15m
                """));
        assertThat(rulesOf(Node.withRules("""
                api:
                  match: post  /a, /b/{id:\\d{1,3}},
                  key: "Header: x-key|IP , ROUTE"
                  limit: 20 per second, 5000 / Hour
                  algorithm: SLIDING_WINDOW
                  onFailure: Open
                  ban: 15 minutes
                  exempt:
                  plans:
                  lease:
                """))).isEqualTo(tidy);
    }

    @ParameterizedTest
    @ValueSource(strings = {"\u00a0", "\u202f", " \u200b"})
    void spacesPastedFromAWebPageReadAsPlainOnes(String space) {
        String yaml = """
                ratelimit:
                  zone: UTC~
                  plan: claim:plan~
                  region: {name: eu~, shares: {eu: 60~%, us: 40%~}}
                  rules:
                    login:
                      match: [/login~, POST~/signup]
                      key: param:username~|~ip
                      limit: 5~per~minute~
                      plans: {pro: unlimited~}
                      cost: 2~
                      ban: 15~minutes
                      exempt: 10.0.0.0/8~
                """;
        assertThat(rulesOf(new NodeBuilder().yaml(yaml.replace("~", space))))
                .containsOnlyKeys("login")
                .isEqualTo(rulesOf(new NodeBuilder().yaml(yaml.replace("~", " "))));
    }

    @ParameterizedTest
    @ValueSource(strings = {"RATELIMIT_RULES_MYRULE_LIMIT", "RATELIMIT_RULES_MY_RULE_LIMIT"})
    void aVariableOverridesARuleWithoutMakingASecond(String variable) {
        Map<String, Rule> rules = rulesOf(Node.withRules("my-rule: {limit: 1/s, cost: 0}")
                .variables(Map.of(variable, "7/s", "RATELIMIT_SERVICE_HOST", "platform")));
        assertThat(rules).containsOnlyKeys("my-rule");
        assertThat(rules.get("my-rule").limits()).hasToString("[7/1s]");
        assertThat(rules.get("my-rule").cost()).isZero();
    }

    @Test
    void eachSettingComesFromTheFirstFileThatHasIt() {
        // A later file of the builder takes precedence.
        NodeBuilder files = Node.withRules("my-rule: {limit: [1/s, 9/min], max-wait: 2s, costs: {POST: 0}, ban: 1m}")
                .yaml("ratelimit.rules.myRule: {limit: [5/s], maxWait: '${wait:3s}', costs: {PUT: 2}}");
        assertThat(rulesOf(files))
                .isEqualTo(rulesOf(
                        Node.withRules("my-rule: {limit: 5/s, max-wait: 3s, costs: {POST: 0, PUT: 2}, ban: 1m}")));
    }

    @Test
    void aSourceThatListsNoNamesCanAddASetting() {
        try (Node node = Node.withRules("api: {limit: 1/s}").plain()) {
            node.context().getEnvironment().getPropertySources().addFirst(new PropertySource<>("vault") {
                @Override
                public @Nullable Object getProperty(String name) {
                    return name.equals("ratelimit.rules.api.on-failure") ? "open" : null;
                }
            });
            assertThat(node.bean(ConfiguredRules.class).read().rules().get("api"))
                    .returns(FailurePolicy.OPEN, Rule::onFailure);
        }
    }

    @Test
    void aRuleCanComeFromVariablesAlone() {
        Rule rule = rulesOf(new NodeBuilder()
                        .variables(Map.of(
                                "RATELIMIT_RULES_API_LIMIT",
                                "7/s",
                                "RATELIMIT_RULES_API_ON_FAILURE",
                                "open",
                                "RATELIMIT_RULES_API_COSTS_POST",
                                "2")))
                .get("api");
        assertThat(rule).returns(FailurePolicy.OPEN, Rule::onFailure).returns(Map.of("POST", 2L), Rule::costs);
    }

    @ParameterizedTest
    @ValueSource(strings = {"ratelimit:", "ratelimit: {rules: }", "ratelimit: {rules: {}, region: , redis: {url: }}"})
    void emptySectionsMeanNothing(String yaml) {
        assertThat(rulesOf(new NodeBuilder().yaml(yaml))).isEmpty();
    }

    @Test
    void propertiesHaveIdeMetadata() throws IOException {
        String metadata = Files.readString(Path.of("target/classes/META-INF/spring-configuration-metadata.json"));
        assertThat(JsonPath.<List<String>>read(metadata, "$.properties[?(@.description)].name"))
                .contains("ratelimit.timeout", "ratelimit.redis.url", "ratelimit.rules");
    }
}
