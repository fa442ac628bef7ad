package dev.ratelimit.login;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.AfterParameterizedClassInvocation;
import org.junit.jupiter.params.BeforeParameterizedClassInvocation;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** One rule, against real Spring Security. */
@ParameterizedClass
@CsvSource({"TOMCAT,REDIS", "JETTY,MEMORY", "NETTY,REDIS", "TOMCAT,POSTGRES"})
class LoginGuardTest {
    private static final String FORM_TYPE = "application/x-www-form-urlencoded";
    private static Node node;

    private final Server server;
    private final String name = "maria" + UUID.randomUUID();
    private final String wrong = UUID.randomUUID().toString();

    enum Way {
        FORM,
        BASIC,
        JSON
    }

    LoginGuardTest(Server server, StoreKind store) {
        this.server = server;
    }

    @BeforeParameterizedClassInvocation
    static void start(Server server, StoreKind store) {
        node = SiteSecurity.start(
                store.withRules(
                        "login: {match: /**, key: [login-name, ip], count: failed-logins, limit: 5/15m, ban: 15m, headers: none}"),
                server);
    }

    @AfterParameterizedClassInvocation(injectArguments = false)
    static void stop() {
        node.close();
    }

    private static Http.Reply logIn(Way way, String user, String password) {
        return switch (way) {
            case FORM ->
                node.send(
                        "POST",
                        "/login",
                        "username=" + URLEncoder.encode(user, StandardCharsets.UTF_8) + "&password=" + password,
                        "Content-Type",
                        FORM_TYPE);
            case BASIC -> node.get("/status/200", "Authorization", Http.basic(user, password));
            case JSON ->
                node.send(
                        "POST",
                        "/session",
                        "{\"username\":\"" + user + "\",\"password\":\"" + password + "\"}",
                        "Content-Type",
                        "application/json");
        };
    }

    private int wrongChecks() {
        return node.bean(Site.Passwords.class).checksOf(wrong);
    }

    @ParameterizedTest
    @EnumSource
    void ofFiftyParallelGuessesUnderAnySpellingFiveAreChecked(Way way) {
        List<String> spellings = List.of("maria", "mária", "marìa", " MARIA", "ｍａｒｉａ");
        List<Integer> statuses = Parallel.map(
                50,
                50,
                i -> logIn(way, name.replace("maria", spellings.get(i % 5)), wrong)
                        .status());
        assertThat(wrongChecks()).isEqualTo(5);
        assertThat(Collections.frequency(statuses, 429)).isEqualTo(45);
        for (Way other : Way.values()) {
            assertThat(Integer.parseInt(logIn(other, name, "right").header("Retry-After")))
                    .isBetween(800, 900);
        }
        assertThat(logIn(way, "other" + name, "right").status()).isIn(200, 302);
    }

    @ParameterizedTest
    @EnumSource
    @Tag("tools")
    void fiftyParallelRightPasswordsAreAllServedAlsoAfterFourMistakes(Way way) {
        IntStream.range(0, 4).forEach(i -> logIn(way, name, wrong));
        assertThat(Parallel.map(50, 50, i -> logIn(way, name, "right"))).allSatisfy(reply -> {
            assertThat(reply.status()).isEqualTo(way == Way.FORM ? 302 : 200);
            assertThat(reply.header("Location")).doesNotContain("error");
            assertThat(reply.remaining()).isEmpty();
        });
        IntStream.range(0, 3).forEach(i -> logIn(way, name, wrong));
        assertThat(wrongChecks()).as("no success has cleared the count").isEqualTo(5);
    }

    @Test
    void errorsAfterALoginAndRequestsWithoutOneAreNoFailures() {
        for (int status : List.of(401, 403, 404, 500)) {
            assertThat(node.statuses(6, "/status/" + status, "Authorization", Http.basic(name, "right")))
                    .containsOnly(status);
        }
        assertThat(node.statuses(7, "/status/200")).doesNotContain(429);
    }

    @ParameterizedTest
    @EnumSource
    void aUserStoreThatIsDownBansNobody(Way way) {
        assertThat(IntStream.range(0, 7)
                        .map(i -> logIn(way, Site.OUTAGE, "right").status()))
                .doesNotContain(429);
    }

    @Test
    void aMadeUpSecondNameHidesNoGuess() {
        for (int i = 0; i < 8; i++) {
            node.send(
                    "POST",
                    "/status/200",
                    "username=decoy" + i + name,
                    "Content-Type",
                    FORM_TYPE,
                    "Authorization",
                    Http.basic(name, wrong));
        }
        assertThat(wrongChecks()).isEqualTo(5);
    }

    @Test
    void hangingUpNeitherHidesAGuessNorTurnsARightPasswordIntoOne() throws IOException {
        Site.Passwords passwords = node.bean(Site.Passwords.class);
        for (String password : List.of("right", "right", "right", "right", "right", "right", wrong, wrong, wrong)) {
            int before = passwords.checksOf(password);
            Socket client = node.open("/status/200", "Authorization: " + Http.basic(name, password));
            Waits.until("the check begins on " + server, () -> passwords.checksOf(password) > before);
            Http.hangUp(client);
        }
        IntStream.range(0, 6).forEach(i -> logIn(Way.BASIC, name, wrong));
        assertThat(wrongChecks()).isEqualTo(5);
    }

    @Test
    void hangingUpOnAJsonLoginWithTheRightPasswordIsNoFailure() throws IOException {
        Site.Passwords passwords = node.bean(Site.Passwords.class);
        String body = "{\"username\":\"" + name + "\",\"password\":\"right\"}";
        for (int i = 0; i < 7; i++) {
            int before = passwords.checksOf("right");
            Socket client = new Socket(InetAddress.getLoopbackAddress(), node.port());
            client.getOutputStream()
                    .write(("POST " + (server == Server.NETTY ? "/later" : "/session")
                                    + " HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: "
                                    + body.length() + "\r\n\r\n" + body)
                            .getBytes(StandardCharsets.UTF_8));
            Waits.until("the check begins", () -> passwords.checksOf("right") > before);
            Http.hangUp(client);
        }
        assertThat(logIn(Way.BASIC, name, "right").status()).isEqualTo(200);
    }

    @Test
    void loggingOutIsNoFailureAndANamelessLoginGivesNoWarning() {
        assertThat(IntStream.range(0, 7)
                        .map(i -> node.send("POST", "/logout", "", "Authorization", Http.basic(name, "right"))
                                .status()))
                .doesNotContain(429);
        List<String> before = node.warnings();
        logIn(Way.JSON, "", wrong);
        assertThat(node.warnings()).isEqualTo(before);
    }

    @Test
    void aLoginThatTheRuleCannotSeeIsWarnedOf() {
        node.send("POST", "/unguarded", "{}", "Content-Type", "application/json");
        Waits.until("the request has ended", () -> !node.warnings().isEmpty());
        assertThat(node.warnings()).singleElement().asString().contains("login-name:FIELD");
    }
}
