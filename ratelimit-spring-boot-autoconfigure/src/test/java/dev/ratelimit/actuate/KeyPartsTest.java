package dev.ratelimit.actuate;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Attempt;
import dev.ratelimit.LimitResolver;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** One part of a key of several stands for all callers who have it. */
class KeyPartsTest {
    private static final String RULES = """
            login: {key: [login-name, ip], limit: 2/day, ban: 1h}
            api: {key: ["header:X-API-Key", ip], limit: 2/day}
            """;
    private static final String LOGIN = Operator.RULES + "/login";
    private static final String LONG_KEY = "k".repeat(300);

    private static Attempt login(Node node, String name, String address) {
        return node.limiter().attempt("login").caller("login-name", name).caller("ip", address);
    }

    private static Attempt api(Node node, String key, String address) {
        return node.limiter().attempt("api").caller("header:X-API-Key", key).caller("ip", address);
    }

    private static long served(int times, Attempt attempt) {
        return IntStream.range(0, times)
                .filter(i -> attempt.acquire().isAllowed())
                .count();
    }

    private static int found(Node node, String path) {
        return JsonPath.read(node.get(path).body(), "$.callersFound");
    }

    @Test
    void aCallerWhoIsLockedOutAgainAfterTheStoreLostItsDataIsFound() throws IOException {
        TestClock clock = new TestClock();
        try (RedisProcess redis = new RedisProcess().start();
                Node node =
                        Node.withRules(RULES).redis(redis.url()).clock(clock).plain()) {
            for (int lockOut = 0; lockOut < 2; lockOut++) {
                assertThat(served(3, login(node, "ann", "192.0.2.1"))).isEqualTo(2);
                node.limiter().attempt("login").key("ann").reset();
                assertThat(login(node, "ann", "192.0.2.1").peek().isAllowed()).isTrue();
                redis.cli().run("FLUSHALL");
                clock.advance(Duration.ofSeconds(2));
            }
        }
    }

    @ParameterizedTest
    @EnumSource
    void aPartFindsAndResetsAllWhoHaveItAndNobodyElse(StoreKind store) {
        LimitResolver weekly = request -> request.getKey().contains("contract") ? "3/7d" : null;
        NodeBuilder builder = Operator.admittedTo(store.withRules(RULES))
                .set("ratelimit.namespace=" + UUID.randomUUID())
                .bean("limits", LimitResolver.class, weekly);
        try (Node node = builder.web();
                Node second = builder.plain()) {
            Node serving = store == StoreKind.MEMORY ? node : second;
            Operator operator = new Operator(node, List.of());
            served(3, login(serving, "Ann", "192.0.2.1"));
            served(1, login(serving, "ann", "192.0.2.2"));
            served(3, login(serving, "bob", "192.0.2.1"));
            served(3, api(serving, LONG_KEY, "192.0.2.1"));
            served(3, api(serving, LONG_KEY + "x", "192.0.2.9"));
            served(3, api(serving, "contract", "192.0.2.3"));
            Waits.until("all are listed", () -> found(node, Operator.RULES + "/api?caller=ip=192.0.2.9") == 1);

            String ann = node.get(LOGIN + "?caller=login-name=ANN").body();
            assertThat(ann).contains("\"allowed\":false,\"banned\":true");
            assertThat(JsonPath.<List<Integer>>read(ann, "$.callers[*].quotas[0].remaining"))
                    .containsExactly(0, 1);
            assertThat(found(node, LOGIN + "?caller=ip=192.0.2.1")).isEqualTo(2);
            assertThat(JsonPath.<Boolean>read(
                            node.get(Operator.CALLERS + "?caller=login-name=ann")
                                    .body(),
                            "$.rules.login.banned"))
                    .isTrue();

            assertThat(operator.send("DELETE", LOGIN + "/ban?caller=login-name=ann", "")
                            .body())
                    .contains("\"allowed\":false,\"banned\":false", "\"callersFound\":2");
            assertThat(operator.send("DELETE", LOGIN + "/usage?caller=login-name=ann", "")
                            .body())
                    .contains("\"allowed\":true", "\"callersFound\":0");
            assertThat(served(3, login(node, "ann", "192.0.2.1"))).isEqualTo(2);
            assertThat(served(3, login(node, "ann", "192.0.2.2"))).isEqualTo(2);
            assertThat(served(3, login(node, "bob", "192.0.2.1"))).isZero();

            node.limiter().attempt("login").key("Ann").reset();
            assertThat(served(3, login(node, "ann", "192.0.2.1"))).isEqualTo(2);
            node.limiter().attempt("login").caller("ip", "192.0.2.1").reset();
            assertThat(served(3, login(node, "bob", "192.0.2.1"))).isEqualTo(2);
            assertThat(served(3, api(node, LONG_KEY, "192.0.2.1"))).isZero();

            node.limiter().attempt("api").caller("header:X-API-Key", LONG_KEY).reset();
            assertThat(served(3, api(node, LONG_KEY, "192.0.2.1"))).isEqualTo(2);
            assertThat(served(3, api(node, LONG_KEY + "x", "192.0.2.9"))).isZero();
            Waits.until("a resolver's limit of another period is reset too", () -> {
                node.limiter().attempt("api").caller("ip", "192.0.2.3").reset();
                return api(node, "contract", "192.0.2.3").cost(3).peek().isAllowed();
            });

            assertThat(operator.send("DELETE", LOGIN + "/usage?caller=user=ann", "")
                            .status())
                    .isEqualTo(400);
            assertThat(operator.override("login", "{'caller': 'login-name=ann', 'limit': '9/day'}")
                            .status())
                    .isEqualTo(400);
            assertThatIllegalArgumentException()
                    .isThrownBy(node.limiter().attempt("login").caller("ip", "192.0.2.1")::acquire);
        }
    }
}
