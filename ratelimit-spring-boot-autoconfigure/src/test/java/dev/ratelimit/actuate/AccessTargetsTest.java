package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimited;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.caller.Callers;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;

/** An order or an override holds for the caller whom it names, or is refused. */
class AccessTargetsTest {

    private static final String RULES = """
            tokens: {match: /tokens, billed: true, key: 'lower(header:Org)', algorithm: fixed-window, limit: 100/month}
            shared: {match: /shared, limit: 1000/s, fair-by: 'param:team'}
            pairs: {match: /pairs, key: ['header:Org', ip], limit: 100/day}
            open: {limit: unlimited}
            by-address: {limit: 100/day}
            by-both: {limit: 100/day}
            """;

    @RestController
    static class Shop {
        @GetMapping("/own")
        @RateLimited(limit = "100/day", key = "ip")
        public String own() {
            return "ok";
        }

        @GetMapping("/named")
        @RateLimited(value = "by-address", key = "ip")
        @RateLimited(
                value = "by-both",
                key = {"#name", "ip"})
        public String named(@RequestParam("name") String name) {
            return "ok";
        }

        @GetMapping("/keyless")
        @RateLimited("by-both")
        public String keyless() {
            return "ok";
        }
    }

    private static Node node;
    private static Operator operator;

    @BeforeAll
    static void start() {
        node = Operator.admittedTo(StoreKind.MEMORY.withRules(RULES))
                .set("ratelimit.store=memory")
                .with(Shop.class)
                .web();
        operator = new Operator(node, List.of());
    }

    @AfterAll
    static void stop() {
        node.close();
    }

    @Test
    void aKeyNamesABilledCustomer() {
        operator.order("block", "key=acme");
        assertThat(Stream.of("acme", "ACME", "other")
                        .map(org -> node.get("/tokens", "Org", org).status()))
                .containsExactly(429, 429, 200);
        assertThat(node.limiter()
                        .attempt("tokens")
                        .caller("header:Org", "acme")
                        .acquire()
                        .getReason())
                .isEqualTo(Decision.Reason.BANNED);
    }

    @Test
    void aKeyIsBlockedWhereItHasNoLimitAndWhereItIsOnePartOfSeveral() {
        operator.order("block", "key=eve");
        assertThat(operator.order("block", "key=bob&ip=127.0.0.1").status()).isEqualTo(200);
        assertThat(node.served(1, "open", "eve")).isZero();
        assertThat(Stream.of("eve", "bob", "ann")
                        .map(name -> node.get("/named?name=" + name).status()))
                .containsExactly(429, 429, 200);
    }

    @Test
    void aDigestNamesSomeoneWhoSharesALimit() {
        operator.order("block", "digest=" + node.bean(Callers.class).digestOf(new Caller.Value("param:team", "red")));
        assertThat(Stream.of("red", "blue")
                        .map(team -> node.get("/shared?team=" + team).status()))
                .containsExactly(429, 200);
    }

    @ParameterizedTest
    @CsvSource({
        "key=Initech, lower case",
        "header:Org=a&ip=10.0.0.0/8, A range can't be joined",
        "key=a&user=b, No annotation has a key"
    })
    void anOrderThatCouldNotHoldIsRefused(String caller, String cause) {
        Http.Reply reply = operator.order("block", caller);
        assertThat(reply.status() + reply.body()).startsWith("400").contains(cause);
    }

    @ParameterizedTest
    @CsvSource({
        "Shop.own, user=a, 400",
        "Shop.own, key=a, 400",
        "Shop.own, ip=192.0.2.1, 200",
        "by-address, user=a, 400",
        "by-address, key=a, 200",
        "by-both, user=a, 200"
    })
    void anOverrideMustNameAKeyThatTheRuleIsUsedWith(String rule, String caller, int status) {
        assertThat(operator.override(rule, "{'limit': '1/day', 'caller': '" + caller + "'}")
                        .status())
                .isEqualTo(status);
    }
}
