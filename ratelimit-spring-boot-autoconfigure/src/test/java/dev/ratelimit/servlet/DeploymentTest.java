package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.web.RejectionHandler;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("tools")
class DeploymentTest {
    private static final String BY_ADDRESS = "r: {match: /orders/**, key: ip, limit: 1/day}";
    private static final String FORWARDED = "X-Forwarded-For";

    @Test
    void twoNodesServeExactlyTheLimit() {
        NodeBuilder builder = StoreKind.REDIS.withRules("r: {match: /**, limit: 500/day}");
        try (Node first = builder.web();
                Node second = builder.web()) {
            List<Integer> statuses = Parallel.map(
                    64, 3000, i -> (i % 2 == 0 ? first : second).get("/api").status());
            assertThat(statuses)
                    .containsOnly(200, 429)
                    .filteredOn(status -> status == 200)
                    .hasSize(500);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"server.servlet.context-path=/shop", "spring.mvc.servlet.path=/shop"})
    void aPrefixDoesNotDefeatMatching(String prefix) {
        try (Node node = Node.withRules(BY_ADDRESS).set(prefix).web()) {
            assertThat(node.statuses(2, "/shop/orders/1")).containsExactly(200, 429);
        }
    }

    @ParameterizedTest
    @CsvSource({"TOMCAT,none", "TOMCAT,native", "TOMCAT,framework", "JETTY,native"})
    void aForgedForwardedAddressIsNotBelieved(Server server, String strategy) {
        NodeBuilder builder = Node.withRules(BY_ADDRESS).on(server).set("server.forward-headers-strategy=" + strategy);
        try (Node node = builder.web()) {
            assertThat(Stream.of("192.0.2.1", "192.0.2.2")
                            .map(forged ->
                                    node.get("/orders/1", FORWARDED, forged).status()))
                    .containsExactly(200, 429);
        }
        try (Node node = builder.set("ratelimit.trusted-proxies=127.0.0.1").web()) {
            for (String client : List.of("203.0.113.7", "10.1.1.1")) {
                assertThat(Stream.of("192.0.2.1", "192.0.2.2")
                                .map(forged -> node.get("/orders/1", FORWARDED, forged, FORWARDED, client)
                                        .status()))
                        .containsExactly(200, 429);
            }
        }
    }

    @Test
    void anAddressHasOneSpellingAndIpv6CountsByNetwork() {
        try (Node node = Node.withRules(BY_ADDRESS)
                .set("ratelimit.trusted-proxies=127.0.0.1, 10.0.0.0/8")
                .web()) {
            List<List<String>> sameClient = List.of(
                    List.of("2001:db8::1", "[2001:DB8:0:0:ffff::2]:443"),
                    List.of("2001:db8:0:1::1", "2001:db8:0:1::2%eth0"),
                    List.of("192.0.2.1:5000", "::ffff:192.0.2.1"),
                    List.of("192.0.2.2, 10.0.0.5", "192.0.2.2"),
                    List.of("unknown", "9".repeat(6000)));
            for (List<String> spellings : sameClient) {
                assertThat(spellings.stream()
                                .map(address -> node.get("/orders/1", FORWARDED, address)
                                        .status()))
                        .containsExactly(200, 429);
            }
        }
    }

    @Test
    void aRejectionHandlerWritesTheBodyAndHeadersCanBeOff() {
        RejectionHandler handler = (request, response, decision) -> response.getWriter()
                .write("slow down, " + decision.getQuotas().get(0).getRule());
        try (Node node = Node.withRules(BY_ADDRESS)
                .set("ratelimit.headers=none")
                .bean("handler", RejectionHandler.class, handler)
                .web()) {
            assertThat(node.get("/orders/1").remaining()).isEmpty();
            assertThat(node.get("/orders/1"))
                    .returns(429, Http.Reply::status)
                    .returns("slow down, r", Http.Reply::body);
        }
    }
}
