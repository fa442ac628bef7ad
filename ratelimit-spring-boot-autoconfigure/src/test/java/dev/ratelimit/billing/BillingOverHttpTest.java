package dev.ratelimit.billing;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.AnchorResolver;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.scheduler.Schedulers;

class BillingOverHttpTest {

    private static final String STATEMENTS = "/actuator/ratelimit/tokens/statements";

    @RestController
    static class Api {

        @GetMapping("/api/answer")
        @RateLimited(value = "tokens", cost = "#estimate", settle = "#result.length()")
        public String answer(@RequestParam int estimate) {
            return "abc";
        }

        @GetMapping("/job")
        @RateLimited(value = "tokens", key = "#org")
        public String job(@RequestParam String org) {
            return "ok";
        }

        @GetMapping("/api/broken")
        public ResponseEntity<String> broken() {
            return ResponseEntity.internalServerError().build();
        }
    }

    private final Set<String> blockedLoops = ConcurrentHashMap.newKeySet();

    private Node start(Server server, StoreKind store) {
        return store.withRules("""
                        tokens:
                          billed: true
                          ledger: ${spring.application.name}
                          match: /api/**
                          key: lower(header:Org)
                          algorithm: fixed-window
                          limit: [1000/s, 10/month]
                          count: successes
                        other: {match: /api/other, limit: 0/min}
                        """)
                .clock(new TestClock())
                .on(server)
                .with(Api.class)
                .bean("anchors", AnchorResolver.class, request -> {
                    if (Schedulers.isInNonBlockingThread()) {
                        blockedLoops.add(Thread.currentThread().getName());
                    }
                    return null;
                })
                .set(
                        "management.endpoints.web.exposure.include=ratelimit",
                        "management.endpoint.ratelimit.access=unrestricted")
                .web();
    }

    private static Http.Reply post(Node node, String path, String json) {
        return node.send(
                "POST",
                "/actuator/ratelimit/tokens" + path,
                json.replace('\'', '"'),
                "Content-Type",
                "application/json");
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,REDIS", "NETTY,POSTGRES"})
    void everyEntranceBillsOneCustomerAndFinanceGetsTheFigures(Server server, StoreKind store) {
        try (Node node = start(server, store)) {
            String topUp = "{'customer': 'acme', 'id': 'pay', 'units': 20, 'expiresAt': '2031-01-01'}";
            assertThat(post(node, "/credit", topUp).body()).isEqualTo("{\"granted\":true}");
            assertThat(post(node, "/credit", topUp).body()).isEqualTo("{\"granted\":false}");
            Http.Reply first = node.get("/api/x", "Org", "Acme");
            assertThat(List.of(first.header("X-RateLimit-Limit"), first.remaining()))
                    .containsExactly("10", "29");
            assertThat(node.get("/api/answer?estimate=25", "Org", "acme").status())
                    .isEqualTo(200);
            assertThat(node.get("/api/broken", "Org", "acme").status()).isEqualTo(500);
            assertThat(node.get("/api/other", "Org", "acme").status()).isEqualTo(429);
            assertThat(node.get("/api/x").status()).isEqualTo(403);
            assertThat(node.get("/job?org=ACME").status()).isEqualTo(200);
            Waits.until(
                    "all is settled", () -> BillingTest.figures(node, "acme").get(0) == 5);
            node.limiter().tryAcquire("tokens", "acme", 7);
            assertThat(BillingTest.figures(node, "acme")).containsExactly(12L, 2L, 0L, 18L);
            assertThat(blockedLoops).isEmpty();

            assertThat(post(node, "", "{'caller': 'key=other', 'limit': '50/day'}")
                            .body())
                    .contains("moves the end of the current billing period");
            assertThat(post(node, "", "{'caller': 'key=acme', 'limit': '0/month overage 5'}")
                            .body())
                    .contains("To block, give 0/min")
                    .doesNotContain("billing period");
            assertThat(node.get("/api/answer?estimate=50", "Org", "acme").body())
                    .contains("the allowance and the credit");
            assertThat(post(node, "", "{'caller': 'header:Org=acme', 'limit': '0/min'}")
                            .status())
                    .isEqualTo(200);
            assertThat(node.get("/api/x", "Org", "acme").status()).isEqualTo(429);
            post(node, "", "{'caller': 'header:Org=acme', 'limit': 'unlimited'}");
            assertThat(node.get("/api/x", "Org", "acme").remaining()).isEmpty();
            assertThat(node.send("DELETE", "/actuator/ratelimit/tokens/usage?caller=key=acme", "")
                            .body())
                    .contains("What is billed stays");

            assertThat(node.get(STATEMENTS + "?from=2030-01-01&to=2030-02-01T01:00:00+01:00")
                            .body())
                    .contains(
                            "\"customer\":\"acme\",\"start\":\"2030-01-01T00:00:00Z\",\"end\":\"2030-02-01T00:00:00Z\"")
                    .contains("\"allowance\":9223372036854775807,\"used\":13,", "\"final\":false");
            assertMistakesAreNamed(node);
            assertCorrections(node);
            assertExport(node);
        }
    }

    private static void assertMistakesAreNamed(Node node) {
        Map.of(
                        "from: 'soon'", node.get(STATEMENTS + "?from=soon"),
                        "to: 'late'", node.get(STATEMENTS + "?to=late", "Accept", "text/csv"),
                        "next: 'x'", node.get(STATEMENTS + "?next=x"),
                        "is not billed", node.get("/actuator/ratelimit/other/statements"),
                        "units: '1.5'", post(node, "/credit", "{'customer': 'a', 'id': 'b', 'units': 1.5}"),
                        "id: It is empty", post(node, "/credit", "{'customer': 'a', 'units': 1}"),
                        "'expires' is not a field",
                                post(node, "/credit", "{'customer': 'a', 'id': 'b', 'units': 1, 'expires': 'x'}"),
                        "no limit of a day", post(node, "", "{'limit': '5/min'}"))
                .forEach((cause, reply) -> assertThat(reply.status() + reply.body())
                        .startsWith("400")
                        .contains(cause));
    }

    private static void assertCorrections(Node node) {
        String correction = "{'customer': 'acme', 'id': 'sorry', 'units': -3, 'reason': 'Our fault'}";
        assertThat(post(node, "/adjustments", correction).body()).isEqualTo("{\"adjusted\":true}");
        assertThat(post(node, "/adjustments", correction).body()).isEqualTo("{\"adjusted\":false}");
        assertThat(node.get(STATEMENTS + "?customer=ACME").body())
                .contains("\"used\":10,", "\"adjusted\":-3,", "\"days\":{\"2030-01-07\":10}");
        assertThat(node.get(STATEMENTS + "?customer=nobody", "Accept", "text/csv")
                        .body()
                        .lines())
                .hasSize(1);
        String credit = "/actuator/ratelimit/tokens/credit?customer=acme";
        assertThat(node.get(credit).body())
                .isEqualTo(
                        "{\"grants\":[{\"id\":\"pay\",\"units\":20,\"left\":20,\"expiresAt\":\"2031-01-01T00:00:00Z\"}]}");
        assertThat(node.send("DELETE", credit + "&id=pay", "").body()).isEqualTo("{\"revoked\":20}");
        assertThat(node.get(credit).body()).isEqualTo("{\"grants\":[]}");
        assertThat(post(node, "/adjustments", "{'customer': 'acme', 'id': 'x', 'units': 1}")
                        .body())
                .contains("reason: It is empty");
        assertThat(node.send("DELETE", "/actuator/ratelimit/tokens/override?customer=acme", "")
                        .status())
                .isEqualTo(400);
    }

    private static void assertExport(Node node) {
        node.served(1, "tokens", "x;=1+1;");
        Parallel.map(16, 450, i -> node.served(1, "tokens", "c" + i));
        node.served(1, "tokens", "=hyperlink(\"x\",\n\"ü\")");
        Set<String> customers = new HashSet<>();
        for (String next = ""; next != null; ) {
            Map<String, Object> page =
                    JsonPath.read(node.get(STATEMENTS + "?next=" + next).body(), "$");
            assertThat(customers.addAll(JsonPath.read(page, "$.statements[*].customer")))
                    .isTrue();
            next = (String) page.get("next");
        }
        assertThat(customers).hasSize(453);
        Http.Reply csv = node.get(STATEMENTS, "Accept", "text/csv");
        assertThat(csv.header("Content-Type")).startsWith("text/csv");
        assertThat(csv.body().split("\r\n"))
                .hasSize(454)
                .anyMatch(row -> row.contains(",\"x;'=1+1;\","))
                .startsWith(
                        "id,customer,start,end,allowance,used,creditUsed,overage,creditLeft,final,excess,reserved,adjusted,plan")
                .anyMatch(
                        row -> row.endsWith(
                                ",\"'=hyperlink(\"\"x\"\",\n\"\"ü\"\")\",2030-01-01T00:00:00Z,2030-02-01T00:00:00Z,10,1,0,0,0,false,0,0,0,"));
    }
}
