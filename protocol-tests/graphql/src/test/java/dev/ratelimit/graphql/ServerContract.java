package dev.ratelimit.graphql;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;

/** What clients see over HTTP, WebSocket and SSE. Each test has callers of its own. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class ServerContract {
    private static final String REFUSED = "\"code\":\"RATE_LIMITED\"";

    private Node node;
    private Shop shop;

    abstract Server server();

    @BeforeAll
    void start() {
        node = Node.withRules("""
                        objects:
                          limit: [2 concurrent, 100/365d]
                          plans.pro: [2 concurrent, 1000/365d]
                          when: [user, 127.0.0.1]
                          exempt: user=probe-*
                        reports:
                          limit: 1/365d
                          plans.pro: 3/365d
                        addresses:
                          key: ip
                          limit: 1/365d
                        closed:
                          limit: 0/day
                        """)
                .set(
                        "ratelimit.graphql.rule=objects",
                        "ratelimit.plan=bean:planOf",
                        "ratelimit.trusted-proxies=127.0.0.1",
                        "spring.graphql.websocket.path=/socket")
                .with(Shop.class, Logins.class)
                .secured()
                .on(server())
                .bareWeb();
        shop = node.bean(Shop.class);
    }

    @AfterAll
    void stop() {
        node.close();
    }

    private String post(String user, String query) {
        String login = Http.basic(user, "password");
        return node.send(
                        "POST",
                        "/graphql",
                        Socket.bodyOf(query),
                        "Content-Type",
                        "application/json",
                        "Authorization",
                        login)
                .body();
    }

    private static String cost(long requested, long actual) {
        return "\"cost\":{\"actual\":" + actual + ",\"requested\":" + requested + "}";
    }

    private static String subscription(String feed) {
        return "subscription { placed(feed: \"" + feed + "\") { id } }";
    }

    private long unitsLeft(String user) {
        return node.left("objects", "user=" + user).stream()
                .mapToLong(left -> left)
                .max()
                .orElseThrow();
    }

    private long slotsLeft(String user) {
        return node.left("objects", "user=" + user).stream()
                .mapToLong(left -> left)
                .min()
                .orElseThrow();
    }

    private void awaitSubscribers(String feed, int count) {
        Waits.until(count + " on " + feed, () -> shop.feed(feed).currentSubscriberCount() == count);
    }

    @Test
    void aNullThatErasesTheDataErasesNoCost() {
        assertThat(post("ann", "{ orders(first: 90) { id } order(id: 0) { id } }"))
                .contains("\"data\":null", cost(91, 90));
        assertThat(post("ann", "{ orders(first: 11) { id } }")).contains(REFUSED, "retryAfterSeconds", cost(11, 0));
    }

    @Test
    void conditionsSeeTheLoginOfAnOperation() {
        String query = "{ orders(first: 101) { id } }";
        try (Socket probe = new Socket(node, "probe-1");
                Socket other = new Socket(node, "no-probe")) {
            assertThat(probe.ask(query)).contains("\"orders\":[").doesNotContain(REFUSED);
            assertThat(other.ask(query)).contains(REFUSED);
        }
        assertThat(post("probe-2", query)).contains("\"orders\":[").doesNotContain(REFUSED);
    }

    @Test
    void aMutationCostsAtLeastOne() {
        assertThat(post("bob", "mutation { touch }")).contains("\"touch\":true", cost(1, 1));
        assertThat(unitsLeft("bob")).isEqualTo(99);
    }

    @Test
    void aTypeMayNarrowTheFieldOfItsInterface() {
        assertThat(post("cat", "{ named { name } }"))
                .contains("[{\"name\":\"order\"},{\"name\":null}]", cost(1, 2))
                .doesNotContain("errors");
    }

    @Test
    void aRefusalIsFoundAnywhereAmongTheCauses() {
        assertThat(post("dan", "{ wrapped orders(first: 1) { id } }"))
                .contains(REFUSED, "\"path\":[\"wrapped\"]", "\"orders\":[{\"id\":0}]");
    }

    @Test
    void aLoginAfterTheHandshakeHasItsOwnPlanAndBucket() {
        try (Socket pro = new Socket(node, "pro-eve");
                Socket free = new Socket(node, "eve")) {
            assertThat(pro.ask("{ orders(first: 950) { id } }").contains(cost(950, 950)))
                    .isTrue();
            assertThat(free.ask("{ orders(first: 101) { id } }")).contains(REFUSED);
            assertThat(free.ask("{ orders(first: 60) { id } }")).contains(cost(60, 60));
        }
        assertThat(post("pro-eve", "{ orders(first: 51) { id } }")).contains(REFUSED);
        assertThat(unitsLeft("eve")).isEqualTo(40);
    }

    @Test
    void annotatedFieldsCountThatLoginToo() {
        for (String field : new String[] {"report", "forecast"}) {
            String query = "{ " + field + " }";
            try (Socket pro = new Socket(node, "pro-" + field);
                    Socket free = new Socket(node, field)) {
                for (int i = 0; i < 3; i++) {
                    assertThat(pro.ask(query)).contains("ready");
                }
                assertThat(pro.ask(query)).contains(REFUSED);
                assertThat(free.ask(query)).contains("ready");
            }
            assertThat(post(field, query)).contains(REFUSED);
        }
    }

    @Test
    void theLaterLoginReplacesThatOfTheHandshake() {
        try (Socket socket = new Socket(node, "fay", "Authorization", Http.basic("pro-fay", "password"))) {
            assertThat(socket.ask("{ orders(first: 101) { id } }")).contains(REFUSED);
            assertThat(socket.ask("{ orders(first: 7) { id } }")).contains(cost(7, 7));
        }
        assertThat(unitsLeft("fay")).isEqualTo(93);
    }

    @Test
    void theAddressIsThatOfTheHandshake() {
        try (Socket socket = new Socket(node, "gus", "X-Forwarded-For", "203.0.113.7")) {
            assertThat(socket.ask("{ nearby }")).contains("ready");
        }
        assertThat(node.left("addresses", "ip=203.0.113.7")).containsExactly(0L);
    }

    @Test
    void aSubscriptionHoldsItsSlotUntilItEndsInAnyWay() {
        try (Socket socket = new Socket(node, "hal")) {
            String completed = socket.begin(subscription("completed"));
            String failed = socket.begin(subscription("failed"));
            awaitSubscribers("completed", 1);
            awaitSubscribers("failed", 1);
            assertThat(socket.ask(subscription("third"))).contains(REFUSED);

            for (int id = 0; id < 3; id++) {
                shop.feed("completed").tryEmitNext(new Shop.Order(id, "order")).orThrow();
                assertThat(socket.take(completed)).contains("\"id\":" + id, cost(1, 1));
            }
            shop.feed("completed").tryEmitComplete().orThrow();
            assertThat(socket.take(completed)).contains("\"complete\"");
            assertThat(slotsLeft("hal")).isEqualTo(1);

            shop.feed("failed")
                    .tryEmitError(new IllegalStateException("The feed broke"))
                    .orThrow();
            assertThat(socket.take(failed)).contains("\"error\"");
            assertThat(slotsLeft("hal")).isEqualTo(2);

            assertThat(socket.ask(subscription(""))).contains("error");
            Waits.until("the slot of one that never opened", () -> slotsLeft("hal") == 2);

            String cancelled = socket.begin(subscription("cancelled"));
            socket.begin(subscription("dropped"));
            awaitSubscribers("cancelled", 1);
            awaitSubscribers("dropped", 1);
            socket.cancel(cancelled);
            Waits.until("the cancelled one's slot", () -> slotsLeft("hal") == 1);
        }
        Waits.until("the slot of the closed socket", () -> slotsLeft("hal") == 2);
        assertThat(unitsLeft("hal")).isEqualTo(95);
    }

    @Test
    void aStreamOfServerSentEventsHoldsItsSlotUntilItsClientLeaves() throws IOException {
        String body = Socket.bodyOf(subscription("events"));
        try (java.net.Socket client = new java.net.Socket(InetAddress.getLoopbackAddress(), node.port())) {
            client.getOutputStream()
                    .write(("POST /graphql HTTP/1.1\r\nHost: localhost\r\nAccept: text/event-stream\r\n"
                                    + "Content-Type: application/json\r\nAuthorization: "
                                    + Http.basic("ida", "password")
                                    + "\r\nContent-Length: " + body.length() + "\r\n\r\n" + body)
                            .getBytes(UTF_8));
            awaitSubscribers("events", 1);
            assertThat(slotsLeft("ida")).isEqualTo(1);
        }
        // A servlet container learns of it by writing.
        Waits.until("the slot", () -> {
            boolean isHeard =
                    shop.feed("events").tryEmitNext(new Shop.Order(1, "order")).isSuccess();
            return !isHeard && slotsLeft("ida") == 2;
        });
        assertThat(unitsLeft("ida")).isEqualTo(99);
    }

    @Test
    void workThatOutlivesItsClientKeepsItsSlotAndIsPaidFor() {
        try (Socket socket = new Socket(node, "jon")) {
            socket.begin("{ slow(first: 50) { id } }");
            socket.begin(subscription("witness"));
            awaitSubscribers("witness", 1);
            Waits.until("the fetcher", () -> shop.slowWork().getNumberOfDependents() > 0);
        }
        awaitSubscribers("witness", 0);
        Waits.until("the witness's slot", () -> slotsLeft("jon") > 0);
        assertThat(slotsLeft("jon")).isEqualTo(1);

        shop.slowWork().complete(true);
        Waits.until("the fetcher's slot", () -> slotsLeft("jon") == 2);
        assertThat(unitsLeft("jon")).isEqualTo(100 - 1 - 4);
    }
}
