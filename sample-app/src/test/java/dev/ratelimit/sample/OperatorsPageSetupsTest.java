package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Server;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Cookie;
import org.openqa.selenium.Keys;
import org.springframework.context.annotation.Bean;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.web.SecurityFilterChain;

/** The operators' page in applications that are set up in other ways than the sample. */
@Tag("tools")
class OperatorsPageSetupsTest {
    private static final String AT = "/actuator/ratelimitpage";

    @AutoClose
    private final OperatorsPage page = new OperatorsPage();

    /** Or the nodes would read the sample's rules. */
    @BeforeAll
    static void hideTheSamplesConfiguration() {
        System.setProperty("spring.config.name", "none");
    }

    @AfterAll
    static void showItAgain() {
        System.clearProperty("spring.config.name");
    }

    private static NodeBuilder builder(StoreKind store, String... writable) {
        NodeBuilder builder = store.withRules("api: {match: /api/**, key: ip, limit: 5/day}")
                .set(
                        "spring.security.user.name=olga",
                        "spring.security.user.password=secret",
                        "ratelimit.insight.enabled=true",
                        "management.endpoints.web.exposure.include=*");
        Stream.of(writable).forEach(id -> builder.set("management.endpoint." + id + ".access=unrestricted"));
        return builder;
    }

    private static void call(Node node, int times) {
        IntStream.range(0, times)
                .forEach(i -> node.limiter()
                        .attempt("api")
                        .caller("ip", "203.0.113.7")
                        .acquire());
    }

    @Test
    void onWebFluxAndPostgresBehindAProxyItShowsAllNodesAndSendsTheCsrfToken() throws IOException {
        NodeBuilder builder = builder(StoreKind.POSTGRES, "ratelimitrules", "ratelimitcallers")
                .on(Server.NETTY)
                .secured();
        try (Node node = builder.web();
                Node other = builder.web();
                PrefixProxy proxy = new PrefixProxy(node)) {
            call(node, 3);
            call(other, 4);
            page.logInAs("olga", "secret");
            page.browser.get(proxy.url(AT + "/"));
            page.await("#traffic", "Allowed 5", "Refused 2");
            page.await("#health", "PostgreSQL · 2 nodes");

            page.browser.get(proxy.url(AT + "#/rule/api"));
            page.await("#callers", "203.0.113.7");
            page.press("Edit");
            page.type("setting:limit", "6/day");
            page.type("reason", "more");
            page.await("#effect", "5/day becomes 6/day", "from 1 caller");
            page.apply("is changed");
            page.await("#versions", "olga");

            page.find("203.0.113.7");
            page.await("main", "Over the limit");
            page.press("Block");
            page.type("reason", "scraping");
            page.apply("The block is in force");
            page.await("main", "Reason: scraping");
            other.bean(RateLimitAdmin.class).lift("ip=203.0.113.7");
            Waits.until(
                    "the other node's change shows", () -> !page.text("main").contains("Blocked"));

            page.press("Forget");
            page.type("reason", "they asked");
            page.browser.click("[name=understood]");
            page.apply("forgotten");
            page.await("main", "No quota was found in use");
            assertThat(node.limiter()
                            .attempt("api")
                            .caller("ip", "203.0.113.7")
                            .acquire()
                            .getQuotas())
                    .singleElement()
                    .satisfies(quota -> assertThat(quota.getRemaining()).isEqualTo(5));
        }
    }

    /** It is no {@code @Configuration}, which the sample's scan would find. */
    static class FormLogin {
        @Bean
        SecurityFilterChain form(HttpSecurity http) {
            return http.formLogin(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.anyRequest().authenticated())
                    .build();
        }
    }

    private void logIn() {
        Waits.until(
                "it asks for a login",
                () -> !page.browser.findElements(By.name("username")).isEmpty());
        page.type("username", "olga");
        page.type("password", "secret" + Keys.ENTER);
    }

    @Test
    void aLoginThatHasEndedIsSaidAndTheNextOneLeadsBackToTheView() {
        try (Node node = builder(StoreKind.MEMORY, "ratelimitcallers")
                .secured()
                .with(FormLogin.class)
                .web()) {
            call(node, 6);
            page.browser.get(node.url(AT));
            logIn();
            page.await("main", "Overview");
            page.find("203.0.113.7");
            page.await("main", "At the limit");
            page.press("Exempt");
            page.type("reason", "a partner");
            page.await("#effect", "No limit will refuse");

            // To the server, a session that has expired is one that it doesn't know.
            page.browser.manage().addCookie(new Cookie("JSESSIONID", "expired", "/"));
            page.browser.click("#apply");
            page.await("#failure", "Your login has ended");
            page.await("#stale", "Your login has ended", "What you see is stale");
            page.press("Log in again");
            logIn();
            assertThat(page.await("main", "203.0.113.7", "At the limit")).doesNotContain("a partner");
        }
    }

    @Test
    void withReadOnlyAccessAChangeCanBeTriedButNothingIsOfferedToApply() {
        try (Node node = builder(StoreKind.MEMORY).web()) {
            call(node, 6);
            page.browser.get(node.url(AT));
            page.await("footer", "The page only reads");
            assertThat(page.text("main button")).isEmpty();
            page.find("203.0.113.7");
            page.await("main", "At the limit");
            assertThat(page.text("main button")).isEmpty();
            page.go("#/rule/api");
            page.await("main", "Try a change");
            page.press("Try a change");
            page.type("setting:limit", "2/day");
            page.await("#effect", "about 66.7% of requests", "limit: \"2/day\"");
            assertThat(page.browser.findElements(By.id("apply"))).isEmpty();
            assertThat(node.get("/actuator/ratelimitrules/api").body()).contains("\"version\":0");
        }
    }

    @Test
    void withInsightOffAndWithoutTheRulesEndpointItSaysWhatItLacksAndStillOverrides() throws IOException {
        try (Node node = builder(StoreKind.MEMORY, "ratelimit")
                .set("ratelimit.insight.enabled=false", "management.endpoints.web.exposure.exclude=ratelimitrules")
                .web()) {
            call(node, 7);
            page.browser.get(node.url(AT));
            page.await("main", "Insight is off", "since this node started", "Allowed 5", "Refused 2", "hidden name");
            page.browser.saveScreenshot("operators-no-insight.png");
            page.find("203.0.113.7");
            page.await("main", "0 of 5 left", "Past refusals are known only with");
            page.go("#/rule/api");
            page.await("main", "Insight is off", "expose the endpoint ratelimitrules");
            page.press("Edit");
            page.type("setting:limit", "9/day");
            page.type("reason", "more");
            page.await("#effect", "5/day becomes 9/day", "no past traffic");
            page.apply("is changed");
            page.await("#settings", "9/day");
            page.press("Go back to the configuration");
            page.apply("is back to");
            page.await("#settings", "5/day");
        }
    }

    @Test
    void regionsThatDisagreeOnTheirSharesAreNamed() {
        try (RedisProcess coordinator = new RedisProcess().start();
                RedisProcess euRedis = new RedisProcess().start();
                RedisProcess usRedis = new RedisProcess().start();
                Node eu = region("eu", 1, coordinator).redis(euRedis.url()).web();
                Node us = region("us", 3, coordinator).redis(usRedis.url()).web()) {
            page.browser.get(eu.url(AT));
            page.await("#alerts", "The regions disagree on their shares: us has eu=1,us=3");
            page.browser.get(us.url(AT));
            page.await("#health", "needs attention");
        }
    }

    private static NodeBuilder region(String name, int shareOfUs, RedisProcess coordinator) {
        return builder(StoreKind.REDIS)
                .set(
                        "ratelimit.namespace=shop",
                        "ratelimit.rules.api.scope=global",
                        "ratelimit.region.name=" + name,
                        "ratelimit.region.shares.eu=1",
                        "ratelimit.region.shares.us=" + shareOfUs,
                        "ratelimit.region.coordinator=" + coordinator.url(),
                        "ratelimit.region.rebalance=200ms");
    }

    @Test
    void anOutageAndARedisThatComesBackEmptyAreSaidAboveEveryView() throws IOException {
        try (RedisProcess redis = new RedisProcess().start();
                Node node = builder(StoreKind.REDIS).redis(redis.url()).web()) {
            call(node, 6);
            node.bean(RateLimitAdmin.class).block(List.of("ip=203.0.113.7"), null, "scraping");
            page.browser.get(node.url(AT + "#/caller/203.0.113.7"));
            page.await("main", "Blocked until it is lifted");
            redis.kill();
            page.await("#alerts", "This node can't reach Redis");
            page.await("main", "quotas, bans and bills are missing", "only what this node has seen");
            assertThat(page.text("main")).doesNotContain("Nothing is in use", "Has room");
            page.browser.saveScreenshot("operators-outage.png");
            redis.start();
            page.await("#alerts", "The store has lost its data");
            page.await("#health", "needs attention");
        }
    }
}
