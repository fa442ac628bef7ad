package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.ratelimit.testing.Waits;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.WindowType;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

/** The page's flood. Leaves a screenshot in target/overload.png. */
@Tag("tools")
class OverloadPageTest {
    @AutoClose("quit")
    private static final Browser BROWSER = new Browser();

    private static ConfigurableApplicationContext application = start(0);

    private final int port = application.getEnvironment().getRequiredProperty("local.server.port", Integer.class);

    private static ConfigurableApplicationContext start(int port) {
        return SpringApplication.run(SampleApplication.class, "--server.port=" + port, "--server.shutdown=immediate");
    }

    @AfterAll
    static void stopApplication() {
        application.close();
    }

    @BeforeEach
    void open() {
        BROWSER.open(port);
    }

    private static int sum(String column, String... outcomes) {
        return Stream.of(outcomes)
                .mapToInt(outcome -> BROWSER.count(column + "-" + outcome))
                .sum();
    }

    private static int total(String column) {
        return sum(column, "served", "late", "shed", "skipped", "failed");
    }

    /** By the server's own meters, since it started. */
    private static long answersOfTheUnprotectedRoute() {
        return application
                .getBean(MeterRegistry.class)
                .find("http.server.requests")
                .tag("uri", SlowController.UNPROTECTED_PATH)
                .timers()
                .stream()
                .mapToLong(Timer::count)
                .sum();
    }

    private static void stopAndAwaitTheLastAnswers() {
        BROWSER.click("#flood");
        Waits.until(
                "the last answers are in", () -> !BROWSER.text("flood-notice").matches(".*(last answers|No answer).*"));
    }

    private static void actAsOperator(String method, String path, String json) {
        assertThat(BROWSER.executeAsyncScript("""
                        const [method, path, body, done] = arguments;
                        const headers = { 'X-API-Key': 'operator-key', 'Content-Type': 'application/json' };
                        fetch(path, { method, headers, body }).then((response) => done(response.status));
                        """, method, path, json)).isEqualTo(200L);
    }

    @Test
    void protectionCanBeSwitchedOffAndOnToCompareWhatEachCustomerGets() throws IOException {
        BROWSER.click("#protection");
        BROWSER.click("#flood");
        Waits.until(
                "both customers are answered late",
                () -> sum("unprotected-noisy", "late") > 0 && sum("unprotected-quiet", "late") > 0);
        assertThat(BROWSER.text("limit")).isEqualTo("None");

        BROWSER.click("#protection");
        Waits.until(
                "the noisy customer is shed while the quiet one is served",
                () -> sum("protected-noisy", "shed") > 0 && sum("protected-quiet", "served") >= 12);
        assertThat(BROWSER.text("limit")).matches("\\d+");
        stopAndAwaitTheLastAnswers();
        BROWSER.saveScreenshot("overload.png");

        assertThat(List.of(sum("unprotected-noisy", "shed"), sum("unprotected-quiet", "shed")))
                .containsOnly(0);
        assertThat(sum("unprotected-quiet", "late")).as("kept for comparison").isPositive();
        assertThat(sum("protected-noisy", "served", "late")).isPositive();
        assertThat((double) sum("protected-quiet", "shed") / total("protected-quiet"))
                .isLessThan((double) sum("protected-noisy", "shed") / total("protected-noisy"));
    }

    @Test
    void withTheRuleDisabledTheOverloadShowsAndSkippedRequestsAreCounted() {
        actAsOperator("POST", "actuator/ratelimit/overload", "{\"mode\": \"disabled\"}");
        try {
            BROWSER.click("#flood");
            Waits.until(
                    "requests are late, and others are not sent",
                    () -> sum("protected-noisy", "late") > 0 && sum("protected-noisy", "skipped") > 0);
            Waits.until("the page says why", () -> BROWSER.text("flood-notice").contains("\"disabled\""));
            assertThat(BROWSER.text("limit")).isEqualTo("None");
            stopAndAwaitTheLastAnswers();
        } finally {
            actAsOperator("DELETE", "actuator/ratelimit/overload/override", "{}");
        }
        assertThat(sum("protected-noisy", "shed")).isZero();
        assertThat(total("protected-quiet"))
                .as("4 fall due for every 250 of the noisy customer's, so none of those is missing")
                .isCloseTo(total("protected-noisy") * 4 / 250, within(1));
    }

    @Test
    void aRestartDuringAFloodShowsNoAnswerAndThenTrueCounts() {
        BROWSER.click("#protection");
        BROWSER.click("#flood");
        Waits.until("an answer is timed", () -> BROWSER.text("took").endsWith(" ms"));

        application.close();
        try {
            Waits.until("the page says so", () -> BROWSER.text("flood-notice").startsWith("No answer"));
            assertThat(Stream.of("took", "limit", "running").map(BROWSER::text)).containsExactly("No answer", "–", "–");
        } finally {
            application = start(port);
        }
        Waits.until(
                "the flood goes on",
                () -> BROWSER.text("flood-notice").contains("counts began again")
                        && BROWSER.text("took").endsWith(" ms"));
        stopAndAwaitTheLastAnswers();

        int shown = sum("unprotected-noisy", "served", "late") + sum("unprotected-quiet", "served", "late");
        assertThat(shown).isPositive();
        Waits.until("the server has counted as many as " + shown, () -> answersOfTheUnprotectedRoute() == shown);
    }

    @Test
    void aSecondPageWaitsUntilTheFloodOfAClosedOneHasEnded() {
        String first = BROWSER.getWindowHandle();
        BROWSER.click("#flood");
        Waits.until("the first page floods", () -> total("protected-noisy") > 0);
        String second = BROWSER.switchTo().newWindow(WindowType.WINDOW).getWindowHandle();
        try {
            BROWSER.open(port);
            BROWSER.click("#flood");
            Waits.until("the second waits", () -> BROWSER.text("flood-notice").contains("another flood"));
            assertThat(total("protected-noisy")).isZero();
        } finally {
            BROWSER.switchTo().window(first).close();
            BROWSER.switchTo().window(second);
        }
        Waits.until("the second page floods", () -> total("protected-noisy") > 0);
        stopAndAwaitTheLastAnswers();
    }
}
