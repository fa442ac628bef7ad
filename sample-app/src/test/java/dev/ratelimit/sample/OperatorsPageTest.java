package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.GenericApplicationContext;

/** What people come to the operators' page for, on the sample app. It leaves screenshots in {@code target}. */
@Tag("tools")
class OperatorsPageTest {

    private static final String MARKUP = "<img src=x onerror=alert(1)>";
    private static final String SCRAPER = "203.0.113.7";
    private static final String BILLED = "monthly-tokens";

    private final TestClock clock = new TestClock();

    @AutoClose
    private final ConfigurableApplicationContext app = start();

    @AutoClose
    private final OperatorsPage page = new OperatorsPage();

    private final RateLimiter limiter = app.getBean(RateLimiter.class);
    private final Http http = new Http(app.getEnvironment().getRequiredProperty("local.server.port", Integer.class));

    private ConfigurableApplicationContext start(String... arguments) {
        return new SpringApplicationBuilder(SampleApplication.class)
                .initializers((GenericApplicationContext beans) -> beans.registerBean(Clock.class, () -> clock))
                .properties("server.port=0", "server.shutdown=immediate")
                .run(arguments);
    }

    private void open(String rest) {
        page.logInAs("operator", "operator-password");
        page.browser.get(http.url("/actuator/ratelimitpage" + rest));
    }

    private Decision call(String rule, String source, String value) {
        return limiter.attempt(rule).caller(source, value).acquire();
    }

    /** An hour of ordinary callers, and of one who begins to hammer. */
    private void sendTraffic() {
        Random random = new Random(1);
        List<String> users = List.of("ann", "bob", "cho", "dev", "eli", "fay", "gus", "hal", "ida", "jon");
        for (int second = 0; second < 3640; second++) {
            for (int i = random.nextInt(6 + (int) (2 * Math.sin(second / 300.0))); i > 0; i--) {
                String user = users.get((int) (Math.pow(random.nextDouble(), 1.3) * users.size()));
                call(
                        List.of("llm-requests", "llm-requests", "shop", "llm-tokens")
                                .get(random.nextInt(4)),
                        "user",
                        user);
            }
            for (int i = second < 2700 ? 0 : random.nextInt(6); i > 0; i--) {
                call("llm-requests", "ip", SCRAPER);
            }
            if (random.nextInt(4) == 0) {
                call("hello", "ip", "198.51.100." + (20 + random.nextInt(3)));
            }
            clock.advance(Duration.ofSeconds(1));
        }
    }

    @Test
    void onCallFindsTheTroubleChangesTheRuleAndBlocksTheCaller() throws IOException {
        open("/");
        page.await("#traffic", "No rule has had traffic");
        assertThat(page.text("#health")).contains("Memory");
        sendTraffic();
        app.getBean(RateLimitAdmin.class).block(List.of("ip=192.0.2.0/24"), Duration.ofDays(30), "card testing");
        page.choose("#window", "1h");
        assertThat(page.await("#rules tbody", "llm-requests")).startsWith("llm-requests");
        assertThat(page.text("#callers tbody")).startsWith(SCRAPER);
        assertThat(page.text("#entries")).contains("192.0.2.0/24", "Ends in 30 days", "card testing");
        Files.write(Path.of("target/operators.png"), page.browser.getScreenshotAs(OutputType.BYTES));
        page.saveScreenshots("overview");

        page.press("llm-requests");
        page.await("#callers", "Top callers", SCRAPER);
        page.browser.navigate().refresh();
        page.await("#traffic", "in the last hour");
        page.press("Edit");
        page.type("setting:limit", "5/s");
        page.await("#effect", "depends on how requests bunch");
        page.type("setting:limit", "lots");
        page.await("#effect", "'lots'");
        assertThat(page.browser.findElement(By.id("apply")).isEnabled()).isFalse();
        page.type("setting:limit", "1000/h");
        assertThat(page.await("#effect", "50/min becomes 1000/h", "it would have refused about", SCRAPER))
                .contains("limit: \"1000/h\"");
        page.type("reason", "a scraper");
        page.saveScreenshots("edit");
        page.apply("is changed");
        page.await("#settings", "1000/h", "Version 1");
        assertThat(call("llm-requests", "user", "new").getQuotas())
                .singleElement()
                .satisfies(quota -> assertThat(quota.getLimit()).isEqualTo(1000));
        assertThat(page.text("#versions")).contains("a scraper", "operator");
        page.saveScreenshots("rule");

        page.press("Go back to the configuration");
        page.await("#effect", "1000/h becomes 50/min");
        page.type("reason", "too wide");
        page.apply("is back to what was deployed");
        page.await("#settings", "50/min");

        page.press(SCRAPER);
        page.await("main", "Over the limit", "llm-requests");
        assertThat(page.text("main"))
                .as("a leaky bucket that nobody has called")
                .doesNotContain("of 10 left");
        page.press("Block");
        page.type("reason", "scraping");
        page.await("#effect", "Every rule will refuse the address " + SCRAPER + " for 1 hour");
        assertThat(call("shop", "ip", SCRAPER).isAllowed()).isTrue();
        page.apply("The block is in force");
        page.await("main", "Blocked for another 60 minutes. Reason: scraping");
        assertThat(call("shop", "ip", SCRAPER).getReason()).isEqualTo(Decision.Reason.BANNED);
        page.saveScreenshots("caller");
        page.find("192.0.2.9");
        page.await("main", "Blocked as part of 192.0.2.0/24");
        assertThat(page.text("main")).doesNotContain("scraping");
        page.press("Lift");
        page.apply("lifted");
        assertThat(call("shop", "ip", "192.0.2.9").isAllowed()).isTrue();
    }

    @Test
    void aRuleIsAddedInShadowAndSomeoneElsesChangeIsNotOverwritten() {
        open("");
        page.await("main", "Add a rule");
        page.press("Add a rule");
        page.type("name", "hello");
        page.type("setting:limit", "1/min");
        page.await("#effect", "There is a rule of this name already");
        page.type("name", "flood");
        page.type("setting:match", "/nothing/**");
        page.type("setting:key", "ip");
        page.type("reason", "a flood");
        page.await("#effect", "/nothing/**", "shadow", "A new rule has no past traffic");
        page.apply("is added");
        page.await("main", "This rule is in shadow");
        assertThat(http.statuses(2, "/nothing/x")).doesNotContain(429);

        page.press("Edit");
        page.choose("[name=mode]", "enforce");
        page.browser.findElement(By.cssSelector(".adder input")).sendKeys("ban", Keys.ENTER);
        page.type("setting:ban", "10m");
        page.type("reason", "for real");
        page.await("#effect", "shadow becomes enforce", "not set becomes 10m");
        app.getBean(RateLimitAdmin.class).changeRule("flood", Map.of("ban", "1h"), null, "a colleague");
        page.browser.click("#apply");
        page.await("#failure", "This rule has just been changed");
        page.await("#effect", "1h becomes 10m");
        page.apply("is changed");
        assertThat(http.get("/nothing/x").status()).isEqualTo(429);

        page.await("#versions", "Version 3");
        page.press("Go back to the configuration");
        page.await("#effect", "this removes it");
        page.type("reason", "the flood is over");
        page.apply("is removed");
        assertThat(http.get("/nothing/x").status()).isNotEqualTo(429);
        page.await("#versions", "Version 4");
        page.press("Go back to version 3");
        page.await("#effect", "/nothing/**");
        page.type("reason", "it is back");
        page.apply("is back to version 3");
        assertThat(http.statuses(2, "/nothing/x")).endsWith(429);
    }

    @Test
    void supportUnlocksALoginOverridesALimitAndForgetsAUser() throws IOException {
        assertThat(http.statuses(6, "/token", "Authorization", Http.basic("demo", "wrong")))
                .endsWith(429);
        http.get("/repos/a", "X-API-Key", "enterprise-key");
        clock.advance(Duration.ofMinutes(1));
        open("#/rule/login");
        assertThat(page.await("#traffic", "Failed logins 5")).doesNotContain("would fit");
        assertThat(page.browser.findElements(By.cssSelector("#callers tbody tr")))
                .hasSize(1);

        page.find("user=demo");
        page.await(
                ".notices + .caller", "Banned for 14 minutes", "demo · 127.0.0.1", "Banned after going over the limit");
        page.browser.saveScreenshot("operators-login.png");
        page.press("Unlock under login");
        page.await("dialog", "their ban ends", "This can't be undone");
        page.browser.click("#apply");
        assertThat(page.text("#outcome")).as("before the warning is confirmed").isEmpty();
        page.browser.click("[name=understood]");
        page.apply("whole again");
        assertThat(http.get("/token", "Authorization", Http.basic("demo", "wrong"))
                        .status())
                .isEqualTo(401);

        clock.advance(Duration.ofHours(3));
        page.find("enterprise-user");
        page.await("main", "Plan enterprise, as last seen", "15000/h");
        assertThat(page.text("#outcome")).as("what was done to another caller").isEmpty();
        page.press("Override a limit");
        page.choose("[name=rule]", "tiers");
        assertThat(page.browser.findElement(By.name("limit")).getDomProperty("value"))
                .isEmpty();
        page.type("limit", "20000/h");
        page.type("reason", "a migration");
        page.await("#effect", "15000/h, 100 concurrent becomes 20000/h");
        page.browser.saveScreenshot("operators-override.png");
        page.apply("The override is in force");
        page.await("main", "Own limit for another 24 hours", "20000/h");
        page.press("Remove the override under tiers");
        page.await("#effect", "will lose their own limit of 20000/h");
        page.apply("The override is removed");
        page.await("main", "Plan enterprise, as last seen", "15000/h");

        page.press("Exempt");
        page.type("reason", "a migration");
        page.await("#effect", "No limit will refuse the user enterprise-user for 1 hour");
        page.apply("The exemption is in force");
        page.await("main", "Exempt for another 60 minutes");

        page.press("Forget");
        page.type("reason", "they asked");
        page.await("#effect", "overrides are removed");
        page.browser.click("[name=understood]");
        page.apply("forgotten");
        page.await("main", "NOTHING WAS FOUND FOR");
    }

    @Test
    void salesSeesAQuietCustomersBillGrantsCreditAndCorrectsACharge(@TempDir Path downloads) throws IOException {
        Billing billing = app.getBean(Billing.class);
        Random random = new Random(2);
        for (int day = 0; day < 44; day++) {
            limiter.attempt(BILLED)
                    .key("initech")
                    .plan("pro")
                    .cost(day < 25 ? 44 : 5 + random.nextInt(70))
                    .acquire();
            clock.advance(Duration.ofDays(1));
        }
        billing.grant(BILLED, "initech", "invoice-1042", 400, null);
        clock.advance(Duration.ofDays(2));
        long used = billing.statement(BILLED, "initech").getUsed();

        open("#/caller/initech");
        page.await("main", "Plan pro", "Used " + used, "of 1,000", "400 left", "invoice-1042", "Final", "Running");
        assertThat(page.browser.findElements(By.cssSelector(".caller"))).hasSize(1);
        assertThat(page.browser.findElements(By.cssSelector(".chart rect.allowed")))
                .hasSize(19);
        page.saveScreenshots("customer");
        page.downloadTo(downloads);
        page.press("Download as CSV");
        Path csv = downloads.resolve("statements-monthly-tokens.csv");
        Waits.until("it is downloaded", () -> csv.toFile().length() > 0);
        assertThat(Files.readAllLines(csv)).hasSize(3).last().asString().contains("initech", String.valueOf(used));

        page.press("Grant credit");
        page.type("units", "250");
        page.type("reason", "goodwill");
        page.type("id", "invoice-1042");
        page.await("#effect", "This reference has been granted already");
        assertThat(page.browser.findElement(By.id("apply")).isEnabled()).isFalse();
        page.type("id", "ticket-7");
        page.choose("[name=expiresAt]", "2031-03-01");
        page.await("#effect", "gets 250 units of credit", "beside the 400", "Mar 1, 2031", "can't be revoked");
        page.apply("granted");
        page.await("main", "650 left");
        page.press("Revoke invoice-1042");
        page.await("#effect", "650 becomes 250");
        page.browser.click("[name=understood]");
        page.apply("Revoked: 400 units");
        page.await("main", "250 left");
        page.press("Correct a charge");
        page.type("units", "5000");
        page.await("#effect", "would take back more than");
        page.type("units", "30");
        page.type("reason", "a failed job");
        page.await("#effect", used + " becomes " + (used - 30), "this can't be undone");
        page.apply("corrected");
        assertThat(billing.statement(BILLED, "initech").getUsed()).isEqualTo(used - 30);
        page.await("main", "with corrections of -30");
        page.press("Forget");
        page.await("#effect", "They have credit");
    }

    @Test
    void anOverrideThatANewKeyHasStrandedIsMarkedAsIgnored() {
        RateLimitAdmin admin = app.getBean(RateLimitAdmin.class);
        admin.changeRule("stranded", Map.of("key", "user", "limit", "5/day"), null, "a trial");
        admin.override("stranded", "user=ida", "100/day", null, "a contract");
        open("#/rule/stranded");
        page.await("#overrides", "100/day until it is lifted");

        admin.changeRule("stranded", Map.of("key", "header:X-Org"), null, "another key");
        assertThat(page.await("#overrides", "Ignored", "They don't get its 100/day"))
                .doesNotContain("until it is lifted");
        page.find("user=ida");
        assertThat(page.await("main", "Override ignored")).doesNotContain("Own limit");
        page.press("Remove the override under stranded");
        page.await("#effect", "Removing it changes no limit");
        page.apply("The override is removed");
    }

    @Test
    void unlockIsNotOfferedForRunningCalls() {
        RateLimitAdmin admin = app.getBean(RateLimitAdmin.class);
        admin.changeRule("slots", Map.of("key", "user", "limit", "1 concurrent"), null, "a trial");
        admin.changeRule("both", Map.of("key", "user", "limit", "9/day, 1 concurrent"), null, "a trial");
        try (Decision one = call("slots", "user", "jo");
                Decision other = call("both", "user", "jo")) {
            assertThat(List.of(one, other)).allMatch(Decision::isAllowed);
            open("#/caller/user=jo");
            assertThat(page.await("main", "0 of 1 left", "running calls ends")).doesNotContain("Unlock");
            assertThat(page.browser.findElements(By.cssSelector("[aria-label$='under slots']")))
                    .isEmpty();
            page.press("Reset under both");
            assertThat(page.await("#effect", "keep their places")).doesNotContain("whole quota");
        }
    }

    @Test
    void aCustomersPlanIsMarkedAsAssumedEvenIfTheyHadNone() {
        limiter.attempt(BILLED).key("umbrella").plan(null).acquire();
        open("#/caller/umbrella");
        assertThat(page.await("main", "No plan, as last seen", "This assumes no plan"))
                .doesNotContain("is in force");
        page.press("Correct a charge");
        page.choose("[name=sign]", "");
        page.type("units", "5");
        page.await("#effect", "This assumes no plan", "wait for that call");
    }

    @Test
    void anOverrideThatMovesABillingPeriodMustBeConfirmed() {
        limiter.attempt(BILLED).key("hooli").plan("pro").acquire();
        open("#/caller/hooli");
        page.await("main", "Plan pro");
        page.press("Override a limit");
        page.choose("[name=rule]", BILLED);
        page.type("reason", "a trial");
        page.type("limit", "50/month");
        page.await("#effect", "becomes 50/month");
        assertThat(page.text("dialog")).doesNotContain("can't be undone");

        page.type("limit", "50/day");
        page.await("dialog", "1 month become periods of 1 day", "This can't be undone");
        page.browser.click("#apply");
        assertThat(page.text("#outcome")).as("before the warning is confirmed").isEmpty();
        page.browser.click("[name=understood]");
        page.apply("The override is in force");
    }

    @Test
    void aColleaguesChangeOfACallerBringsANewPreview() {
        RateLimitAdmin admin = app.getBean(RateLimitAdmin.class);
        Billing billing = app.getBean(Billing.class);
        admin.block(List.of("user=gus"), Duration.ofHours(1), "scraping");
        open("#/caller/user=gus");
        page.await("main", "Blocked for another");
        page.press("Lift");
        page.await("#effect", "scraping");
        admin.block(List.of("user=gus"), null, "a legal hold");
        applyInVain("It has no end of its own", "a legal hold");
        assertThat(call("shop", "user", "gus").isAllowed()).isFalse();
        page.apply("lifted");

        page.press("Override a limit");
        page.choose("[name=rule]", "llm-requests");
        page.type("limit", "70/min");
        page.type("reason", "a migration");
        page.await("#effect", "50/min becomes 70/min");
        admin.override("llm-requests", "user=gus", "9000/min", null, "a contract");
        applyInVain("9000/min becomes 70/min", "a contract");
        page.press("Cancel");

        limiter.attempt(BILLED).key("initech").plan("pro").cost(1009).acquire();
        page.find("initech");
        page.await("main", "Used 1,009");
        page.press("Correct a charge");
        page.type("units", "9");
        page.type("reason", "a failed job");
        page.await("#effect", "1,009 becomes 1,000", "9 becomes 0");
        billing.adjust(BILLED, "initech", "ticket-1", -9, "a failed job");
        applyInVain("1,000 becomes 991", "corrections of -9 already");
        assertThat(billing.statement(BILLED, "initech").getUsed()).isEqualTo(1000);
        page.press("Cancel");

        admin.override(BILLED, "key=initech", "5000/month", null, "a contract");
        page.await("main", "of 5,000", "5000/month is in force", "The statement has 1,000");
    }

    private void applyInVain(String... newPreview) {
        page.browser.click("#apply");
        page.await("#failure", "This has changed since the preview");
        page.await("#effect", newPreview);
    }

    @Test
    void aChangeOfARuleSaysWhenItEndsAndWhatFollows() {
        RateLimitAdmin admin = app.getBean(RateLimitAdmin.class);
        admin.changeRule("tmp", Map.of("limit", "1/h", "match", "/tmp/**"), Duration.ofMinutes(15), "a flood");
        admin.changeRule("hello", Map.of("limit", "400/h"), Duration.ofMinutes(15), "a sale");
        admin.changeRule("hello", Map.of("limit", "8/h"), null, "for good");
        open("#/rule/tmp");
        page.await("#settings", "1/h");
        page.press("Edit");
        page.type("setting:limit", "2/h");
        assertThat(page.await("#effect", "1/h becomes 2/h", "The whole rule ends in 15 minutes"))
                .doesNotContain("until it is taken back");
        page.press("Cancel");

        page.go("#/rule/hello");
        page.await("#versions", "400/h, for 15 minutes");
        page.press("Go back to version 1");
        assertThat(page.await("#effect", "8/h becomes 400/h", "400/h becomes 5/min"))
                .containsIgnoringCase("Then, in 15 minutes");
    }

    @Test
    void aCallersTextStaysTextAndAFigureThatIsStaleSaysSo() throws IOException {
        String name = MARKUP + " #?%/+" + "x".repeat(80);
        call("llm-requests", "user", name);
        open("");
        page.await("#callers", name);
        page.saveScreenshots("long-name");

        page.browser.executeScript("getSelection().selectAllChildren(document.querySelector('#callers td'))");
        page.await("#stale", "Paused while text is selected");
        assertThat(page.browser.executeScript("return getSelection().toString()"))
                .asString()
                .contains(MARKUP);
        page.press(name);
        page.await("main", "Quotas now", name, "49 of 50 left");
        page.press("Exempt");
        page.await("#effect", name);
        assertThat(page.browser.findElements(By.tagName("img"))).isEmpty();
        page.saveScreenshots("exempt");
        page.browser.switchTo().activeElement().sendKeys(Keys.ESCAPE);
        assertThat(page.browser.switchTo().activeElement().getText()).isEqualTo("Exempt");
        assertThat(
                        page.browser.executeScript(
                                "return performance.getEntriesByType('resource').every(({name}) => name.startsWith(location.origin))"))
                .isEqualTo(true);

        app.close();
        page.await("#stale", "The server does not answer", "What you see is stale");
        assertThat(page.text("#health")).isEqualTo("State not known");
        page.find("bob");
        page.await("#stale", "The server does not answer");
        assertThat(page.text("main")).isEmpty();
    }

    @Test
    void anApplicationStartsWithTheYamlThatIsOfferedForEveryRule(@TempDir Path folder) throws IOException {
        Map<String, Object> rules = rulesOf(http);
        List<String> documents = new ArrayList<>();
        open("");
        for (String rule : rules.keySet()) {
            page.go("#/rule/" + URLEncoder.encode(rule, StandardCharsets.UTF_8));
            page.await("h1", rule);
            if (page.text("#settings").contains("belongs to a @RateLimited annotation")) {
                assertThat(page.text("#settings")).doesNotContain("As YAML");
            } else {
                documents.add(page.browser
                        .findElement(By.cssSelector("#settings pre"))
                        .getDomProperty("textContent"));
            }
        }
        assertThat(documents).hasSize(rules.size() - 1);

        String own = Files.readString(Path.of("src/main/resources/application.yml"));
        Path file = Files.writeString(
                folder.resolve("offered.yml"),
                own.substring(0, own.indexOf("  rules:")) + "---\n" + String.join("---\n", documents));
        try (ConfigurableApplicationContext second = start("--spring.config.location=" + file.toUri())) {
            assertThat(rulesOf(
                            new Http(second.getEnvironment().getRequiredProperty("local.server.port", Integer.class))))
                    .isEqualTo(rules);
        }
    }

    private static Map<String, Object> rulesOf(Http node) {
        return JsonPath.read(
                node.get("/actuator/ratelimit", "X-API-Key", "operator-key").body(), "$.rules");
    }
}
