package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogType;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** Leaves a screenshot in target/page.png. */
@Tag("tools")
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "ratelimit.timeout=1s")
class PageTest {
    @AutoClose
    private static final RedisProcess REDIS = new RedisProcess().start();

    @AutoClose("quit")
    private final ChromeDriver browser = new ChromeDriver(
            new ChromeDriverService.Builder()
                    .usingDriverExecutable(
                            new File(System.getenv().getOrDefault("CHROMEDRIVER", "/usr/bin/chromedriver")))
                    .build(),
            new ChromeOptions()
                    .addArguments(
                            "--headless",
                            "--no-sandbox",
                            "--disable-gpu",
                            "--disable-quic",
                            "--no-first-run",
                            "--disable-background-networking",
                            "--disable-component-update",
                            "--disable-sync",
                            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                            "--window-size=1150,950"));

    @DynamicPropertySource
    static void redis(DynamicPropertyRegistry properties) {
        properties.add("ratelimit.redis.url", REDIS::url);
    }

    private String text(String id) {
        return browser.findElement(By.id(id)).getText();
    }

    private void click(String selector) {
        browser.findElement(By.cssSelector(selector)).click();
    }

    /** Stands for whatever may go wrong with the application. */
    @TestConfiguration
    static class Trouble {
        static final AtomicInteger DEMO_REQUESTS = new AtomicInteger();
        static volatile CompletableFuture<Boolean> thawed = CompletableFuture.completedFuture(true);
        static volatile String failing = "none";

        @Bean
        FilterRegistrationBean<Filter> trouble() {
            FilterRegistrationBean<Filter> first = new FilterRegistrationBean<>((request, response, chain) -> {
                String path = ((HttpServletRequest) request).getRequestURI();
                DEMO_REQUESTS.addAndGet(path.startsWith("/demo/") ? 1 : 0);
                thawed.join();
                if (path.startsWith(failing)) {
                    ((HttpServletResponse) response).setStatus(500);
                } else {
                    chain.doFilter(request, response);
                }
            });
            first.setOrder(-1000);
            return first;
        }
    }

    @LocalServerPort
    private int port;

    @AfterEach
    void endTrouble() {
        Trouble.failing = "none";
        Trouble.thawed.complete(true);
    }

    private int count(String id) {
        return Integer.parseInt(text(id));
    }

    private void open() {
        browser.get("http://127.0.0.1:" + port + "/");
        Waits.until(
                "the page is ready",
                () -> browser.findElement(By.id("toggle")).isEnabled()
                        && text("health").equals("Store: redis, healthy"));
    }

    private void typeRate(CharSequence... keys) {
        browser.findElement(By.id("rate")).sendKeys(Keys.chord(Keys.CONTROL, "a"));
        browser.findElement(By.id("rate")).sendKeys(keys);
    }

    private void startSteady(String rule) {
        click("#pattern option[value=steady]");
        click("#rule option[value='/demo/" + rule + "']");
        click("#toggle");
    }

    @Test
    void oneRunShowsHowTheAlgorithmsDiffer() throws IOException {
        open();
        assertThat(text("intro")).startsWith("Press Start");
        click("#toggle");
        Waits.until("eight bursts are answered", () -> count("served") + count("refused") >= 8 * 12 * 5);
        click("#toggle");
        Files.write(Path.of("target/page.png"), browser.getScreenshotAs(OutputType.BYTES));
        Map<String, Integer> served = browser.findElements(By.tagName("figure")).stream()
                .collect(Collectors.toMap(
                        figure -> figure.getDomAttribute("data-rule"),
                        figure -> Integer.valueOf(figure.findElement(By.tagName("output"))
                                .getText()
                                .split(" ")[0])));
        assertThat(served).hasSize(5);
        assertThat(served.get("sliding-log"))
                .isLessThan(served.get("fixed-window"))
                .isLessThan(served.get("token-bucket"));
        assertThat((List<?>) browser.executeScript(
                        "return [...document.querySelectorAll('canvas')].map((canvas) => canvas.toDataURL())"))
                .hasSize(5)
                .doesNotHaveDuplicates();
        assertThat(text("response")).contains("X-RateLimit-Remaining");
        assertThat(browser.manage().logs().get(LogType.BROWSER).getAll())
                .isNotEmpty()
                .allMatch(entry -> entry.getMessage().contains("429"));
    }

    @Test
    void editingTheRateKeepsTheTotalsAndStopAlwaysStops() {
        open();
        startSteady("token-bucket");
        Waits.until("some are served", () -> count("served") >= 15);
        typeRate("20", Keys.ENTER);
        assertThat(count("served")).isGreaterThanOrEqualTo(15);
        assertThat(text("toggle")).isEqualTo("Stop");
        typeRate("999");
        click("#toggle");
        assertThat(List.of(text("toggle"), text("problem")))
                .containsExactly("Start", "The rate must be a whole number from 1 to 50.");
        assertThat(count("served")).isGreaterThanOrEqualTo(15);
    }

    @Test
    void aFrozenApplicationShowsAndAStoppedRunLeavesNothingBehind() {
        open();
        typeRate("50");
        startSteady("sliding-log");
        Waits.until("the quota is spent", () -> count("refused") > 0);
        Trouble.thawed = new CompletableFuture<>();
        Long millis = (Long) browser.executeAsyncScript("""
                const done = arguments[0], start = performance.now();
                setInterval(() => document.getElementById('health').textContent === 'Not answering' && done(Math.round(performance.now() - start)), 20);
                """);
        assertThat(millis).isLessThan(3000);

        // About a hundred requests are queued in the browser by now. Only those on its six connections have left it.
        click("#toggle");
        int sent = Trouble.DEMO_REQUESTS.get();
        Trouble.thawed.complete(true);
        Waits.until("it answers again", () -> text("health").contains("healthy"));
        assertThat(Trouble.DEMO_REQUESTS.get() - sent).isLessThan(20);
    }

    @Test
    void eachRunStartsWithAWholeQuota() {
        open();
        typeRate("50");
        for (int run = 0; run < 3; run++) {
            startSteady("sliding-log");
            Waits.until("the quota is spent", () -> count("refused") > 0);
            click("#toggle");
            assertThat(count("served")).as("but for answers still on their way").isGreaterThanOrEqualTo(5);
        }
    }

    @Test
    void triesTheRuleListAgainAndCountsErrorsApart() {
        Trouble.failing = "/actuator/ratelimit";
        browser.get("http://127.0.0.1:" + port + "/");
        Waits.until("the page says so", () -> text("problem").contains("Trying again"));
        Trouble.failing = "/demo/";
        Waits.until(
                "the page is ready", () -> browser.findElement(By.id("toggle")).isEnabled());
        startSteady("token-bucket");
        Waits.until("errors are counted", () -> count("errors") > 3);
        assertThat(List.of(count("served"), count("refused"))).containsOnly(0);

        REDIS.freeze();
        try {
            Waits.until("the page shows the outage", () -> text("health").equals("Store: redis, degraded"));
        } finally {
            REDIS.thaw();
        }
    }

    @Test
    void aFloodBringsTheLimitDownAndTheQuietCustomerGetsThrough() throws IOException {
        open();
        click("#flood");
        Waits.until("the limit has come down", () -> text("limit").matches("\\d|[12]\\d"));
        Function<String, List<Integer>> totals =
                id -> Stream.of(text(id).split(" of ")).map(Integer::valueOf).toList();
        Waits.until(
                "the quiet customer has sent for a while",
                () -> text("quiet").contains("of") && totals.apply("quiet").get(1) >= 50);
        click("#flood");
        browser.executeScript("document.getElementById('limit-plot').scrollIntoView()");
        Files.write(Path.of("target/overload.png"), browser.getScreenshotAs(OutputType.BYTES));

        assertThat(totals.apply("quiet").get(0))
                .isGreaterThan(totals.apply("quiet").get(1) * 9 / 10);
        assertThat(totals.apply("noisy").get(0))
                .isBetween(1, totals.apply("noisy").get(1) * 2 / 3);
    }
}
