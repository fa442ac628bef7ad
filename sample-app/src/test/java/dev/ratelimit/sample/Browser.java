package dev.ratelimit.sample;

import dev.ratelimit.testing.Waits;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import org.openqa.selenium.By;
import org.openqa.selenium.chrome.ChromeDriver;
import org.openqa.selenium.chrome.ChromeDriverService;
import org.openqa.selenium.chrome.ChromeOptions;

/** A headless Chromium that reaches loopback only. */
final class Browser extends ChromeDriver {
    Browser() {
        super(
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
                                "--hide-scrollbars",
                                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                                "--window-size=1150,950"));
    }

    void open(int port) {
        get("http://127.0.0.1:" + port + "/");
        Waits.until(
                "the page is ready",
                () -> findElement(By.id("toggle")).isEnabled() && text("health").endsWith("healthy"));
    }

    String text(String id) {
        return findElement(By.id(id)).getText();
    }

    /** Gives 0 for the dash that stands before a first count. */
    int count(String id) {
        return Integer.parseInt(text(id).replace("–", "0"));
    }

    void click(String selector) {
        findElement(By.cssSelector(selector)).click();
    }

    /** Saves the whole page, with what is scrolled out of view. */
    void saveScreenshot(String fileName) throws IOException {
        Map<String, Object> shot = executeCdpCommand("Page.captureScreenshot", Map.of("captureBeyondViewport", true));
        Files.write(Path.of("target", fileName), Base64.getDecoder().decode(String.valueOf(shot.get("data"))));
    }
}
