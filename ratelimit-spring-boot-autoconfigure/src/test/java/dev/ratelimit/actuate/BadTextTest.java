package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.StoreKind;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Collectors;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** No text from an operator or a client passes for an outage, or keeps a node from reading the store. */
class BadTextTest {

    private static final String RULES = """
            api: {match: /api, key: 'param:k', limit: 1/day, ban: 1h}
            tokens: {match: /api, billed: true, ledger: '${spring.application.name}', key: 'param:k', algorithm: fixed-window, limit: 100/month, plans: {pro: 200/month}}
            """;
    private static final List<String> TEXTS = List.of(
            "a\0b",
            "a\nb",
            "a\tb",
            "a\ud800b",
            "",
            "{a}'\\%",
            "a".repeat(300),
            "9".repeat(30) + "d",
            "+999999999-12-31",
            "-999999999-01-01T00:00:00Z");

    /** Each has one place for the text. */
    private static final List<String> BODIES = List.of(
            "callers {'action': 'block', 'caller': 'claim:@=1'}",
            "callers {'action': 'exempt', 'caller': 'lower(claim:@)=1&user=a'}",
            "callers {'action': 'block', 'caller': 'user=@'}",
            "callers {'action': 'block', 'caller': 'ip=@'}",
            "callers {'action': 'block', 'caller': 'user=a', 'reason': '@'}",
            "callers {'action': 'block', 'caller': 'user=a', 'expiresIn': '@'}",
            "callers {'action': 'block', 'caller': 'user=a', 'expiresAt': '@'}",
            "/api {'caller': 'param:k=@', 'limit': '1/day'}",
            "/api {'limit': '1/@'}",
            "/api {'limit': '1/day', 'reason': '@'}",
            "/tokens/credit {'customer': '@', 'id': 'g', 'units': 1}",
            "/tokens/credit {'customer': 'c', 'id': '@', 'units': 1}",
            "/tokens/credit {'customer': 'd', 'id': 'g', 'units': 1, 'expiresAt': '@'}",
            "/tokens/adjustments {'customer': '@', 'id': 'a', 'units': 1, 'reason': '@'}");

    private static final List<String> QUERIES = List.of(
            "GET callers?caller=param:k=@",
            "GET callers?caller=param:k=c&plan=@",
            "GET /api/top?window=@",
            "GET /api/preview?limit=@",
            "GET /tokens/statements?customer=@",
            "GET /tokens/statements?from=@",
            "GET /tokens/statements?to=@",
            "GET /tokens/credit?customer=@",
            "DELETE /tokens/credit?customer=c&id=@",
            "DELETE /api/usage?caller=param:k=@",
            "DELETE /api/override?caller=param:k=@",
            "DELETE callers?caller=claim:@=1");

    private static String escaped(String text) {
        return text.chars().mapToObj("\\u%04x"::formatted).collect(Collectors.joining());
    }

    @ParameterizedTest
    @EnumSource
    @Tag("tools")
    void isTakenOrGetsA400(StoreKind store) {
        NodeBuilder builder = Operator.admittedTo(store.withRules(RULES))
                .set(
                        "ratelimit.store=" + store,
                        "ratelimit.plan=param:plan",
                        "ratelimit.insight.enabled=true",
                        "ratelimit.insight.reveal=param, user, claim");
        try (Node node = builder.web()) {
            Operator operator = new Operator(node, List.of());
            SoftAssertions softly = new SoftAssertions();
            for (String text : TEXTS) {
                String encoded = URLEncoder.encode(text, StandardCharsets.UTF_8);
                softly.assertThat(node.statuses(2, "/api?k=" + encoded + "&plan=" + encoded))
                        .as(encoded)
                        .isSubsetOf(200, 403, 429);
                softly.assertThat(node.limiter()
                                .attempt("tokens")
                                .key("c")
                                .plan(text.repeat(300))
                                .acquire()
                                .isApproximate())
                        .as(encoded)
                        .isFalse();
                for (String body : BODIES) {
                    String[] parts = body.replace("@", escaped(text)).split(" ", 2);
                    softly.assertThat(operator.send("POST", Operator.RULES + parts[0], parts[1])
                                    .status())
                            .as("%s with %s", body, encoded)
                            .isIn(200, 400);
                }
                for (String query : QUERIES) {
                    String[] parts = query.replace("@", encoded).split(" ", 2);
                    softly.assertThat(operator.send(parts[0], Operator.RULES + parts[1], "")
                                    .status())
                            .as("%s with %s", query, encoded)
                            .isIn(200, 400);
                }
            }
            softly.assertAll();
            assertThat(operator.order("block", "key=last").status()).isEqualTo(200);
            assertThat(node.served(1, "api", "last")).isZero();
            assertThat(node.isDegraded()).isFalse();
            assertThat(node.count("ratelimit.fallbacks")).isZero();
        }
    }
}
