package dev.ratelimit.servlet;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.boot.reactor.netty.NettyServerCustomizer;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import reactor.netty.http.server.ProxyProtocolSupportType;

@ExtendWith(OutputCaptureExtension.class)
class ForwardedTest {
    private static final String RULES = """
            r: {match: /a, key: ip, limit: 1000/day}
            inside: {match: /inside, key: ip, limit: 0/day, exempt: [127.0.0.1, 10.0.0.0/8]}
            """;
    private static final String PROXY = "127.0.0.1";

    private static NodeBuilder behindProxy(String header) {
        return Node.withRules(RULES)
                .clock(new TestClock())
                .set(
                        "ratelimit.trusted-proxies=127.0.0.1, 10.0.0.0/8",
                        "ratelimit.forwarded-header=" + header,
                        "server.max-http-request-header-size=200KB");
    }

    /** Each pair is a header's value, then the address that it must be counted as. */
    private static void assertCounted(Node node, String header, String... pairs) {
        for (int i = 0; i < pairs.length; i += 2) {
            long before = node.left("r", "ip=" + pairs[i + 1]).get(0);
            assertThat(node.rawStatus("GET /a", header + ": " + pairs[i])).isEqualTo(200);
            assertThat(node.left("r", "ip=" + pairs[i + 1]))
                    .as("%.80s", pairs[i])
                    .containsExactly(before - 1);
        }
    }

    @Test
    void junkCountsAsTheProxyWithoutItsExemptionAndALongHeaderHidesNoClient() {
        try (Node node = behindProxy("X-Forwarded-For").web()) {
            assertCounted(
                    node,
                    "X-Forwarded-For",
                    "junk-1",
                    PROXY,
                    "junk-2, 10.0.0.1",
                    PROXY,
                    "192.0.2.300",
                    PROXY,
                    ",",
                    PROXY,
                    "10.0.0.1,".repeat(5000) + "10.0.0.2",
                    PROXY,
                    "192.0.2.1,".repeat(5000) + "192.0.2.2",
                    "192.0.2.2",
                    "junk, 192.0.2.3, 10.0.0.1",
                    "192.0.2.3");
            assertThat(Stream.of("10.1.1.1", "junk", "2002:a01:101::1")
                            .map(client -> node.get("/inside", "X-Forwarded-For", client)
                                    .status()))
                    .containsExactly(200, 429, 429);
        }
    }

    @Test
    void anIpv4ClientInsideIpv6CountsAsItself() {
        try (Node node = behindProxy("").web()) {
            assertCounted(
                    node,
                    "X-Forwarded-For",
                    "64:ff9b::203.0.113.1",
                    "203.0.113.1",
                    "64:ff9b::203.0.113.2",
                    "203.0.113.2",
                    "64:ff9b:1::cb00:7103",
                    "203.0.113.3",
                    "2002:cb00:7104:77::1",
                    "203.0.113.4",
                    "2001:0:4136:e378:8000:63bf:3fff:fdd2",
                    "192.0.2.45");
        }
    }

    @ParameterizedTest
    @EnumSource
    void theStandardHeaderIsReadFromItsNearestHop(Server server) {
        try (Node node = behindProxy(" forwarded")
                .on(server)
                .set("server.forward-headers-strategy=native")
                .web()) {
            assertCounted(
                    node,
                    "Forwarded",
                    "for=192.0.2.1",
                    "192.0.2.1",
                    "for=192.0.2.9, proto=https;For=\"192.0.2.2:4711\";by=10.0.0.1",
                    "192.0.2.2",
                    "for=\"[2001:db8::17]:_p\", for=10.0.0.1",
                    "2001:db8::/64",
                    "for=192.0.2.9;x=\", for=192.0.2.3",
                    "192.0.2.3",
                    "host=\"a;for=198.51.100.7;b\";for=192.0.2.4",
                    "192.0.2.4",
                    "for=192.0.2.5;host=\"a, for=198.51.100.7\"",
                    "192.0.2.5",
                    "for=_hidden",
                    PROXY,
                    "for=192.0.2.9, proto=https",
                    PROXY,
                    "for=unknown",
                    PROXY,
                    "for=192.0.2.1,".repeat(5000) + "for=192.0.2.2",
                    "192.0.2.2");
            assertCounted(node, "X-Forwarded-For", "192.0.2.9", PROXY);
        }
    }

    @Test
    void aCdnsHeaderHoldsOneAddress() {
        try (Node node = behindProxy("CF-Connecting-IP").web()) {
            assertCounted(
                    node,
                    "cf-connecting-ip",
                    "192.0.2.1",
                    "192.0.2.1",
                    "192.0.2.1, 192.0.2.2",
                    PROXY,
                    "x".repeat(50_000),
                    PROXY);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "10.0.0.0/8,X-Forwarded-For,add it to ratelimit.trusted-proxies.",
        "127.0.0.1,Forwarded,set ratelimit.forwarded-header=Forwarded.",
        "'',CF-Connecting-IP,add it to ratelimit.trusted-proxies and set ratelimit.forwarded-header=CF-Connecting-IP."
    })
    void aHeaderThatIsIgnoredIsWarnedOfOnce(String trusted, String header, String fix, CapturedOutput output) {
        try (Node node =
                behindProxy("").set("ratelimit.trusted-proxies=" + trusted).web()) {
            assertCounted(node, header, "192.0.2.1", PROXY, "192.0.2.2", PROXY);
            assertThat(output).containsOnlyOnce("is ignored").contains(fix);
        }
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1,192.0.2.8", "10.0.0.0/8,127.0.0.1"})
    void theProxyProtocolNamesTheClientOnlyFromATrustedProxy(String trusted, String counted) throws IOException {
        try (Node node = behindProxy("")
                        .on(Server.NETTY)
                        .set("ratelimit.trusted-proxies=" + trusted)
                        .bean(
                                "proxy",
                                NettyServerCustomizer.class,
                                server -> server.proxyProtocol(ProxyProtocolSupportType.ON))
                        .web();
                Socket proxy = new Socket(InetAddress.getLoopbackAddress(), node.port())) {
            proxy.getOutputStream()
                    .write("PROXY TCP4 192.0.2.8 192.0.2.80 4711 80\r\nGET /a HTTP/1.1\r\nHost: localhost\r\n\r\n"
                            .getBytes(StandardCharsets.US_ASCII));
            assertThat(Http.statusOn(proxy)).isEqualTo(200);
            assertThat(node.left("r", "ip=" + counted)).containsExactly(999L);
            assertThat(node.warnings())
                    .filteredOn(text -> text.contains("PROXY"))
                    .hasSize(counted.equals(PROXY) ? 1 : 0);
        }
    }
}
