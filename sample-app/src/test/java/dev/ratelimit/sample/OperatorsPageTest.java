package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.TestClock;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.support.GenericApplicationContext;

@Tag("tools")
class OperatorsPageTest {

    private static final String MARKUP = "<img src=x onerror=alert(1)>";

    @AutoClose("quit")
    private final Browser browser = new Browser();

    private void awaitText(String id, String part) {
        Waits.until(id + " shows " + part, () -> browser.text(id).contains(part));
    }

    private void type(String id, CharSequence... keys) {
        browser.findElement(By.id(id)).sendKeys(Keys.chord(Keys.CONTROL, "a"));
        browser.findElement(By.id(id)).sendKeys(keys);
    }

    /** A quarter of an hour of ordinary callers, and of one who begins to hammer. */
    private static void sendTraffic(RateLimiter limiter, TestClock clock) {
        Random random = new Random(1);
        List<String> users = List.of(
                "ann", "bob", "cho", "dev", "eli", "fay", "gus", "hal", "ida", "jon", "kim", "lee", "max", "noa");
        for (int second = 0; second < 900; second++) {
            for (int i = random.nextInt(6); i > 0; i--) {
                limiter.attempt("llm-requests")
                        .caller("user", users.get((int) (Math.pow(random.nextDouble(), 1.4) * users.size())))
                        .acquire();
            }
            for (int i = second < 540 ? 0 : random.nextInt(7); i > 0; i--) {
                limiter.attempt("llm-requests").caller("ip", "203.0.113.7").acquire();
            }
            clock.advance(Duration.ofSeconds(1));
        }
    }

    @Test
    void anOperatorFindsWhoIsHammeringTriesALimitAndBlocksThem() throws IOException {
        TestClock clock = new TestClock();
        try (ConfigurableApplicationContext context = new SpringApplicationBuilder(SampleApplication.class)
                .initializers((GenericApplicationContext beans) -> beans.registerBean(Clock.class, () -> clock))
                .run("--server.port=0", "--ratelimit.store=memory")) {
            RateLimiter limiter = context.getBean(RateLimiter.class);
            browser.executeCdpCommand("Network.enable", Map.of());
            browser.executeCdpCommand(
                    "Network.setExtraHTTPHeaders",
                    Map.of("headers", Map.of("Authorization", Http.basic("operator", "operator-password"))));
            browser.get("http://127.0.0.1:" + context.getEnvironment().getProperty("local.server.port")
                    + "/actuator/ratelimitpage#llm-requests");
            awaitText("traffic-notice", "no traffic");
            assertThat(browser.text("health")).contains("memory, healthy");
            assertThat(browser.text("warnings")).contains("1 warning");

            sendTraffic(limiter, clock);
            awaitText("top", "ip=203.0.113.7");
            type("limit", "5/s");
            awaitText("preview", "depends on how requests bunch");
            type("limit", "40/min");
            browser.findElement(By.id("slider")).sendKeys(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT);
            awaitText("preview", "63/1m would have refused");
            assertThat(browser.text("hit")).contains("ip=203.0.113.7");
            assertThat(browser.text("yaml")).contains("llm-requests:", "63/min").doesNotContain("/1m");

            browser.saveScreenshot("operators.png");

            browser.findElement(By.cssSelector("#top button")).sendKeys(Keys.ENTER);
            awaitText("standing", "Refused at");
            browser.findElement(By.id("reason")).sendKeys("scraping", Keys.ENTER);
            awaitText("in-force", "scraping");
            awaitText("standing", "They are blocked");
            assertThat(limiter.attempt("shop")
                            .caller("ip", "203.0.113.7")
                            .acquire()
                            .getReason())
                    .isEqualTo(Decision.Reason.BANNED);
            browser.saveScreenshot("operators-blocked.png");

            browser.click("#in-force button");
            awaitText("in-force", "No block");
            browser.click("#action [value=rule]");
            type("reason", "too tight", Keys.ENTER);
            awaitText("in-force", "llm-requests: 63/1m");

            limiter.attempt("llm-requests")
                    .caller("user", MARKUP + "x".repeat(80))
                    .acquire();
            awaitText("top", MARKUP);
            assertThat(browser.findElements(By.tagName("img"))).isEmpty();
            browser.click("#rule [value=shop]");
            Waits.until(
                    "nothing is left of the other rule",
                    () -> !browser.text("yaml").contains("llm-requests"));

            browser.executeCdpCommand(
                    "Emulation.setDeviceMetricsOverride",
                    Map.of("width", 360, "height", 740, "deviceScaleFactor", 1, "mobile", true));
            Waits.until(
                    "it fits a phone",
                    () -> browser.executeScript("return document.documentElement.scrollWidth")
                            .equals(360L));
            browser.saveScreenshot("operators-phone.png");
            assertThat(browser.manage().logs().get("browser").getAll()).isEmpty();
        }
        awaitText("stale", "These figures are stale");
    }
}
