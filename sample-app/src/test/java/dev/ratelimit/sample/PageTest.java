package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.logging.LogType;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.boot.test.web.server.LocalServerPort;
import org.springframework.boot.web.servlet.FilterRegistrationBean;
import org.springframework.context.annotation.Bean;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** The page's plots of the algorithms, and its layout. Leaves screenshots in target/page*.png. */
@Tag("tools")
@SpringBootTest(webEnvironment = SpringBootTest.WebEnvironment.RANDOM_PORT, properties = "ratelimit.timeout=1s")
class PageTest {
    // An axis is only pixels, so this counts the runs of ink under the ticks that are well apart.
    private static final String LABELS_OF_EACH_TIME_AXIS = """
            return [...document.querySelectorAll('canvas')].map((canvas) => {
              const { data, width } = canvas.getContext('2d').getImageData(0, canvas.height - 13, canvas.width, 13);
              const inked = new Set();
              for (let pixel = 0; 4 * pixel < data.length; pixel++) if (data[4 * pixel + 3] > 0) inked.add(pixel % width);
              return [...inked].sort((a, b) => a - b).filter((x, i, all) => i === 0 || x - all[i - 1] > 12).length;
            });
            """;
    private static final String WORDS_A_LINE_OF_EACH_CAPTION = """
            return [...document.querySelectorAll('figcaption span')].map((caption) => {
              const range = document.createRange();
              range.selectNodeContents(caption);
              return caption.textContent.split(' ').length / range.getClientRects().length;
            });
            """;

    @AutoClose
    private static final RedisProcess REDIS = new RedisProcess("appendonly yes", "appendfsync no").start();

    @AutoClose("quit")
    private final Browser browser = new Browser();

    @DynamicPropertySource
    static void redis(DynamicPropertyRegistry properties) {
        properties.add("ratelimit.redis.url", REDIS::url);
        properties.add("ratelimit.store", () -> "redis");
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

    private void typeRate(CharSequence... keys) {
        browser.findElement(By.id("rate")).sendKeys(Keys.chord(Keys.CONTROL, "a"));
        browser.findElement(By.id("rate")).sendKeys(keys);
    }

    private void startSteady(String rule) {
        browser.click("#pattern option[value=steady]");
        browser.click("#rule option[value='/demo/" + rule + "']");
        browser.click("#toggle");
    }

    @Test
    void oneRunShowsHowTheAlgorithmsDiffer() throws IOException {
        browser.open(port);
        assertThat(browser.text("health")).isEqualTo("Store: redis, healthy");
        assertThat(browser.text("intro")).startsWith("Press Start");
        browser.click("#toggle");
        Waits.until(
                "eight bursts are answered", () -> browser.count("served") + browser.count("refused") >= 8 * 12 * 5);
        browser.click("#toggle");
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
                        "return [...document.querySelectorAll('#plots canvas')].map((canvas) => canvas.toDataURL())"))
                .hasSize(5)
                .doesNotHaveDuplicates();
        assertThat(browser.text("response")).contains("X-RateLimit-Remaining");
        assertThat(browser.manage().logs().get(LogType.BROWSER).getAll())
                .isNotEmpty()
                .allMatch(entry -> entry.getMessage().contains("429"));
    }

    @Test
    void editingTheRateKeepsTheTotalsAndStopAlwaysStops() {
        browser.open(port);
        startSteady("token-bucket");
        Waits.until("some are served", () -> browser.count("served") >= 15);
        typeRate("20", Keys.ENTER);
        assertThat(browser.count("served")).isGreaterThanOrEqualTo(15);
        assertThat(browser.text("toggle")).isEqualTo("Stop");
        typeRate("999");
        browser.click("#toggle");
        assertThat(List.of(browser.text("toggle"), browser.text("problem")))
                .containsExactly("Start", "The rate must be a whole number from 1 to 50.");
        assertThat(browser.count("served")).isGreaterThanOrEqualTo(15);
    }

    @Test
    void aFrozenApplicationShowsAndAStoppedRunLeavesNothingBehind() {
        browser.open(port);
        typeRate("50");
        startSteady("sliding-log");
        Waits.until("the quota is spent", () -> browser.count("refused") > 0);
        Trouble.thawed = new CompletableFuture<>();
        Long millis = (Long) browser.executeAsyncScript("""
                const done = arguments[0], start = performance.now();
                setInterval(() => document.getElementById('health').textContent === 'Not answering' && done(Math.round(performance.now() - start)), 20);
                """);
        assertThat(millis).isLessThan(3000);

        // About a hundred requests are queued by now, of which the page has given the browser a dozen.
        browser.click("#toggle");
        int sent = Trouble.DEMO_REQUESTS.get();
        Trouble.thawed.complete(true);
        Waits.until("it answers again", () -> browser.text("health").contains("healthy"));
        assertThat(Trouble.DEMO_REQUESTS.get() - sent).isLessThan(20);
    }

    @Test
    void eachRunStartsWithAWholeQuota() {
        browser.open(port);
        typeRate("50");
        for (int run = 0; run < 3; run++) {
            startSteady("sliding-log");
            Waits.until("the quota is spent", () -> browser.count("refused") > 0);
            browser.click("#toggle");
            assertThat(browser.count("served"))
                    .as("but for answers still on their way")
                    .isGreaterThanOrEqualTo(5);
        }
    }

    @Test
    void triesTheRuleListAgainAndCountsErrorsApart() {
        Trouble.failing = "/rules";
        browser.get("http://127.0.0.1:" + port + "/");
        Waits.until("the page says so", () -> browser.text("problem").contains("Trying again"));
        Trouble.failing = "/demo/";
        Waits.until(
                "the page is ready", () -> browser.findElement(By.id("toggle")).isEnabled());
        startSteady("token-bucket");
        Waits.until("errors are counted", () -> browser.count("errors") > 3);
        assertThat(List.of(browser.count("served"), browser.count("refused"))).containsOnly(0);
        assertThat(browser.findElement(By.tagName("output")).getText()).matches("0 served, 0 refused, \\d+ failed");

        REDIS.freeze();
        try {
            Waits.until(
                    "the page shows the outage", () -> browser.text("health").equals("Store: redis, degraded"));
        } finally {
            REDIS.thaw();
        }
    }

    @Test
    void everyPlotGetsTheSameTrafficAndANoticeCountsWhatWasNotSent() {
        browser.open(port);
        typeRate("45");
        // The first burst is 270 requests, so only a part of the second fits under the page's bound of 300.
        Trouble.thawed = new CompletableFuture<>();
        browser.click("#toggle");
        Waits.until("the page says so", () -> browser.text("shortfall").matches(".* \\d+ of each .* not sent\\."));
        Trouble.thawed.complete(true);
        Waits.until("half of them are answered", () -> browser.count("served") + browser.count("refused") >= 150);
        browser.click("#toggle");

        IntSummaryStatistics answers = browser.findElements(By.tagName("output")).stream()
                .mapToInt(tally -> Stream.of(tally.getText().split("\\D+"))
                        .mapToInt(Integer::parseInt)
                        .sum())
                .summaryStatistics();
        assertThat(answers.getCount()).isEqualTo(5);
        assertThat(answers.getMax() - answers.getMin())
                .as("but for those on the browser's six connections, and a round that Stop cut short")
                .isLessThanOrEqualTo(7);
        assertThat(browser.text("shortfall")).contains("not sent");
    }

    @Test
    void aNoticeCountsWhatAPausedTabDidNotSendAndWhatStopLeftUnanswered() {
        browser.open(port);
        startSteady("token-bucket");
        browser.executeScript("for (const end = Date.now() + 1500; Date.now() < end; );");
        Waits.until("the page says so", () -> browser.text("shortfall").contains("not sent"));

        Trouble.thawed = new CompletableFuture<>();
        Waits.until("requests are held up", () -> browser.text("health").equals("Not answering"));
        browser.click("#toggle");
        assertThat(browser.text("shortfall")).containsPattern("Stop left \\d+ unanswered");
    }

    @Test
    void aPhoneShowsTimeAxesAndWholeCaptionsWithoutScrollingSideways() throws IOException {
        browser.open(port);
        browser.click("#toggle");
        Waits.until("a burst is answered", () -> browser.count("refused") > 0);
        browser.click("#toggle");
        for (int widthPixels : List.of(390, 320)) {
            browser.executeCdpCommand(
                    "Emulation.setDeviceMetricsOverride",
                    Map.of("width", widthPixels, "height", 800, "deviceScaleFactor", 1, "mobile", false));
            Waits.until("nothing is wider than " + widthPixels + " px", () ->
                    (Boolean) browser.executeScript("""
                    const page = document.documentElement;
                    return innerWidth === arguments[0] && page.scrollWidth <= page.clientWidth
                      && [...document.querySelectorAll('.uplot')].every((plot) => plot.clientWidth === plot.parentNode.clientWidth);
                    """, widthPixels));
            browser.saveScreenshot("page-" + widthPixels + ".png");

            assertThat(numbers(LABELS_OF_EACH_TIME_AXIS)).hasSize(6).allMatch(labels -> labels >= 3);
            assertThat(numbers(WORDS_A_LINE_OF_EACH_CAPTION)).hasSize(5).allMatch(words -> words > 3);
        }
    }

    private List<Double> numbers(String script) {
        return ((List<?>) Objects.requireNonNull(browser.executeScript(script)))
                .stream().map(number -> ((Number) number).doubleValue()).toList();
    }
}
