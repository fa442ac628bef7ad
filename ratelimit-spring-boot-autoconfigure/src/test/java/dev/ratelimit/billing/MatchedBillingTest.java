package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.Quota;
import dev.ratelimit.RateLimited;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.context.annotation.Configuration;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.servlet.config.annotation.WebMvcConfigurationSupport;

/** What a billed rule's {@code match} bills. An annotation settles the rule {@code priced}, and none settles {@code flat}. */
class MatchedBillingTest {
    private static final String RULES = """
            flat: {billed: true, ledger: '${random.uuid}', match: /flat/**, cost: 4, key: 'param:who', algorithm: fixed-window, limit: [50/h, 100/month]}
            priced: {billed: true, ledger: '${random.uuid}', match: /priced/**, cost: 4, key: 'param:who', algorithm: fixed-window, limit: 100/month}
            """;

    static class Service {
        @RateLimited(value = "priced", cost = "9", settle = "#result")
        public int settled() {
            return 2;
        }

        @RateLimited(value = "priced", cost = "7")
        public void fixed() {}

        @RateLimited("priced")
        public void shared() {}
    }

    @RestController
    static class Handlers {
        private final Billing billing;
        private final Service service;

        Handlers(Billing billing, Service service) {
            this.billing = billing;
            this.service = service;
        }

        @GetMapping("/{rule}/missing-order")
        public ResponseEntity<Void> missingOrder() {
            return ResponseEntity.notFound().build();
        }

        @GetMapping("/priced/number")
        @RateLimited(value = "priced", cost = "#number", settle = "#result")
        public int number(@RequestParam("number") int number) {
            return number;
        }

        /** It answers with what a kill would leave before any annotation has run. */
        @GetMapping("/priced/calls/{method}")
        public String calls(@PathVariable("method") String method, @RequestParam("who") String who) {
            Statement before = billing.statement("priced", who);
            switch (method) {
                case "settled" -> service.settled();
                case "fixed" -> service.fixed();
                case "shared" -> service.shared();
                default -> {}
            }
            return before.getUsed() + " used, " + before.getReserved() + " reserved";
        }
    }

    @Configuration(proxyBeanMethods = false)
    static class OwnMvc extends WebMvcConfigurationSupport {}

    @Test
    void aHandlerIsSeenAlsoWhereTheApplicationSetsUpSpringMvcItself() {
        try (Node node = StoreKind.MEMORY
                .withRules(RULES)
                .clock(new TestClock())
                .with(Service.class, Handlers.class, OwnMvc.class)
                .bareWeb()) {
            assertThat(node.get("/flat/missing-order?who=acme").status()).isEqualTo(404);
            FailedWorkTest.assertBilled(node, "flat", "acme", 4);
        }
    }

    private static Node start(StoreKind store, Server server) {
        return store.withRules(RULES)
                .clock(new TestClock())
                .on(server)
                .with(Service.class, Handlers.class)
                .bareWeb();
    }

    @ParameterizedTest
    @CsvSource({"REDIS,TOMCAT", "MEMORY,NETTY"})
    void aRequestThatComesToNoHandlerIsNotBilledButCountsUnderTheRates(StoreKind store, Server server) {
        try (Node node = start(store, server)) {
            for (String rule : List.of("flat", "priced")) {
                assertThat(node.get("/" + rule + "/missing-order?who=acme").status())
                        .isEqualTo(404);
                assertThat(node.get("/" + rule + "/no-such-path?who=acme").status())
                        .isEqualTo(404);
                FailedWorkTest.assertBilled(node, rule, "acme", 4);
            }
            assertThat(node.limiter().attempt("flat").key("acme").peek().getQuotas())
                    .extracting(Quota::getRemaining)
                    .containsExactly(42L, 96L);
            assertThat(node.get("/priced/number?who=acme&number=many").status()).isEqualTo(400);
            FailedWorkTest.assertBilled(node, "priced", "acme", 4);
        }
    }

    @ParameterizedTest
    @CsvSource({"MEMORY", "POSTGRES"})
    void itsCostIsOnlyReservedWhileAnEstimateMayTakeItsPlace(StoreKind store) {
        try (Node node = start(store, Server.TOMCAT)) {
            Map.of("settled", 2L, "fixed", 7L, "shared", 4L, "nothing", 4L).forEach((method, used) -> {
                assertThat(node.get("/priced/calls/" + method + "?who=" + method)
                                .body())
                        .isEqualTo("0 used, 4 reserved");
                FailedWorkTest.assertBilled(node, "priced", method, used);
            });
        }
    }
}
