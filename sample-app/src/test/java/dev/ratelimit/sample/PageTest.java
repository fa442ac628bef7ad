package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.RedisProcess;
import dev.ratelimit.testing.Waits;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.openqa.selenium.By;
import org.openqa.selenium.OutputType;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;
import org.openqa.selenium.logging.LogType;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.boot.test.web.server.LocalServerPort;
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
                            "--window-size=1150,770"));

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

    @Test
    void plotsTrafficAndShowsHeadersAndHealth(@LocalServerPort int port) throws IOException {
        browser.get("http://127.0.0.1:" + port + "/");
        Waits.until(
                "the page is ready",
                () -> browser.findElement(By.id("toggle")).isEnabled()
                        && text("health").equals("Store: redis, healthy"));
        assertThat(browser.findElements(By.cssSelector("#rule option"))).hasSize(5);

        click("#toggle");
        Waits.until(
                "steady traffic is refused",
                () -> Integer.parseInt(text("refused")) > 80 && text("response").contains("Retry-After"));
        Files.write(Path.of("target/page.png"), browser.getScreenshotAs(OutputType.BYTES));
        assertThat(Integer.parseInt(text("served"))).isGreaterThan(20);
        assertThat((Long) browser.executeScript("""
                const canvas = document.querySelector('canvas');
                const pixels = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data;
                return pixels.filter((value, i) => i % 4 === 0 && value === 0xd9 && pixels[i + 1] === 0x5f).length;
                """))
                .as("pixels of the refused line")
                .isGreaterThan(50);

        click("#pattern option[value=bursty]");
        click("#rule option[value='/demo/sliding-log']");
        Waits.until(
                "twenty of a burst of fifty are served",
                () -> text("served").equals("20") && text("refused").equals("30"));
        click("#toggle");
        assertThat(browser.manage().logs().get(LogType.BROWSER).getAll())
                .allMatch(entry -> entry.getMessage().contains("429"));

        REDIS.kill();
        Waits.until("the page shows the outage", () -> text("health").equals("Store: redis, degraded"));
    }
}
