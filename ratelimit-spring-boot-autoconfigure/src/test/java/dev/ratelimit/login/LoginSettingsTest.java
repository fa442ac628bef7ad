package dev.ratelimit.login;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import dev.ratelimit.web.KeyResolver;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class LoginSettingsTest {
    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "match: /**, key: user, stage: before-security; stage",
                "stage: after-security; stage",
                "headers: draft-10; headers",
                "count: failed-logins, cost: 2; cost",
                "count: failed-logins, algorithm: leaky-bucket; algorithm",
                "match: /**, count: failed-logins, reset-on-success: true; reset-on-success",
                "key: 'login-name:'; key"
            })
    void aNewSettingThatCannotWorkStopsStartUp(String settings, String named) {
        assertThatThrownBy(() -> StoreKind.MEMORY
                        .withRules("r: {limit: 5/min, " + settings + "}")
                        .plain())
                .hasStackTraceContaining("ratelimit.rules.r." + named + ":");
    }

    @Test
    void olderKindsOfRuleGuardALoginOrSayThatTheyCannot() {
        try (Node node = StoreKind.REDIS
                .withRules("""
                late: {match: /status/401, key: ["bean:name", ip], count: failures, limit: 5/15m}
                early: {match: /status/403, key: ["bean:name", ip], count: failures, limit: 5/15m, stage: before-security}
                banning: {match: /status/200, key: ip, count: failures, limit: 2/15m, ban: 15m}
                login: {limit: 5/15m}
                field: {match: POST /unguarded, key: "login-name:email", count: failed-logins, limit: 1/15m}
                """)
                .bean("name", KeyResolver.class, request -> "maria")
                .secured()
                .with(Site.class, Site.Passwords.class, SiteSecurity.OnServlets.class)
                .bareWeb()) {
            assertThat(node.warnings())
                    .singleElement()
                    .asString()
                    .contains("rules.late.stage", "stage: before-security");
            assertThat(node.statuses(6, "/status/403", "Authorization", Http.basic("maria", "wrong")))
                    .containsExactly(401, 401, 401, 401, 401, 429);

            String right = Http.basic("maria", "right");
            Parallel.map(12, 12, i -> node.get("/status/200", "Authorization", right));
            Waits.until(
                    "requests in flight have started no ban",
                    () -> node.get("/status/200", "Authorization", right).status() == 200);

            assertThat(IntStream.of(1, 1, 2)
                            .map(user -> node.send(
                                            "POST",
                                            "/unguarded",
                                            "email=" + user,
                                            "Content-Type",
                                            "application/x-www-form-urlencoded")
                                    .status()))
                    .containsExactly(401, 429, 401);
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"TOMCAT", "NETTY"})
    void aGuardWithAGapSaysSoAndAnotherStatusKeepsThe401(Server server) {
        try (Node node = SiteSecurity.start(StoreKind.MEMORY.withRules("""
    login: {match: /**, key: [ip, login-name], count: failed-logins, limit: 2/15m, failure-statuses: 400}
    address: {match: /**, key: ip, count: failed-logins, limit: 50/15m}
    late: {match: /status/**, key: login-name, count: failed-logins, limit: 50/15m, stage: after-security}
    """), server)) {
            assertThat(node.statuses(3, "/status/200", "Authorization", Http.basic("maria", "wrong")))
                    .containsExactly(401, 401, 429);
            assertThat(String.join("\n", node.warnings())).contains("rules.late.stage");
            node.send(
                    "POST",
                    "/session",
                    "{\"username\":\"ann\",\"password\":\"wrong\"}",
                    "Content-Type",
                    "application/json");
            Waits.until(
                    "the rule that missed it is named",
                    () -> node.warnings().toString().contains("rules.address.key"));
            assertThat(node.warnings().toString()).doesNotContain("rules.login.key");
        }
    }
}
