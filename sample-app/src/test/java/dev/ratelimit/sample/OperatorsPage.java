package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.awaitility.core.ConditionTimeoutException;
import org.openqa.selenium.By;
import org.openqa.selenium.Keys;
import org.openqa.selenium.WebElement;
import org.openqa.selenium.logging.LogEntry;

/** The operators' page in a browser, used by the words that an operator sees. */
final class OperatorsPage implements AutoCloseable {
    final Browser browser = new Browser();

    OperatorsPage() {
        browser.executeCdpCommand("Network.enable", Map.of());
        resize(1240, 900);
        useColours("light");
    }

    void logInAs(String user, String password) {
        browser.executeCdpCommand(
                "Network.setExtraHTTPHeaders", Map.of("headers", Map.of("Authorization", Http.basic(user, password))));
    }

    private void resize(int width, int height) {
        browser.executeCdpCommand(
                "Emulation.setDeviceMetricsOverride",
                Map.of("width", width, "height", height, "deviceScaleFactor", 1, "mobile", width < 600));
    }

    private void useColours(String scheme) {
        browser.executeCdpCommand(
                "Emulation.setEmulatedMedia",
                Map.of("features", List.of(Map.of("name", "prefers-color-scheme", "value", scheme))));
    }

    /** Saves what is shown in light, in dark and on a phone, where nothing may reach beyond the screen. */
    void saveScreenshots(String name) throws IOException {
        browser.saveScreenshot("operators-" + name + ".png");
        useColours("dark");
        browser.saveScreenshot("operators-" + name + "-dark.png");
        useColours("light");
        resize(360, 740);
        browser.saveScreenshot("operators-" + name + "-phone.png");
        assertThat(browser.executeScript("return document.documentElement.scrollWidth"))
                .as("the width of %s on a phone", name)
                .isEqualTo(360L);
        assertThat(browser.executeScript("""
                        return [...document.querySelectorAll('.axis')].some((axis) => [...axis.querySelectorAll('span span')]
                            .map((label) => label.getBoundingClientRect()).filter(({width}) => width > 0)
                            .some(({left}, at, all) => at > 0 && left < all[at - 1].right))
                        """))
                .as("whether a chart's labels overlap in %s on a phone", name)
                .isEqualTo(false);
        resize(1240, 900);
    }

    void downloadTo(Path folder) {
        browser.executeCdpCommand(
                "Browser.setDownloadBehavior", Map.of("behavior", "allow", "downloadPath", folder.toString()));
    }

    void go(String hash) {
        browser.executeScript("location.hash = arguments[0]", hash);
    }

    /** Empty if there is no such element. Each run of white space is one blank. */
    String text(String selector) {
        return String.valueOf(browser.executeScript(
                        "return [...document.querySelectorAll(arguments[0])].map((each) => each.innerText).join(' ')",
                        selector))
                .replaceAll("\\s+", " ");
    }

    /** Waits until the element shows all the parts, and is not being read anew. */
    String await(String selector, String... parts) {
        try {
            Waits.until(selector, () -> isSettled() && Stream.of(parts).allMatch(text(selector)::contains));
        } catch (ConditionTimeoutException late) {
            throw new AssertionError(
                    selector + " lacks some of " + List.of(parts) + ": " + text("body") + errors(), late);
        }
        return text(selector);
    }

    private boolean isSettled() {
        return browser.findElements(By.cssSelector("main[aria-busy=true], dialog[open] [aria-busy=true]"))
                .isEmpty();
    }

    /** Presses the button or link with this text or label, in the dialog if one is open. */
    void press(String words) {
        String within = browser.findElements(By.cssSelector("dialog[open]")).isEmpty() ? "//main" : "//dialog";
        browser.findElement(By.xpath(within + "//*[self::button or self::a or self::summary][.='" + words
                        + "' or @aria-label='" + words + "']"))
                .sendKeys(Keys.ENTER);
    }

    void find(String caller) {
        replace(browser.findElement(By.id("find")), caller + Keys.ENTER);
    }

    void type(String field, String text) {
        replace(browser.findElement(By.name(field)), text);
    }

    private static void replace(WebElement field, String text) {
        field.sendKeys(Keys.chord(Keys.CONTROL, "a"));
        field.sendKeys(text);
    }

    void choose(String select, String value) {
        WebElement field = browser.findElement(By.cssSelector(select));
        browser.executeScript("""
                arguments[0].value = arguments[1];
                for (const type of ['input', 'change']) arguments[0].dispatchEvent(new Event(type, {bubbles: true}));
                """, field, value);
    }

    /** Applies the dialog's change once it has been shown, and waits for what the page then says. */
    void apply(String outcome) {
        Waits.until(
                "it can be applied", () -> browser.findElement(By.id("apply")).isEnabled());
        browser.click("#apply");
        await("#outcome", outcome);
    }

    /** What scripts have thrown, and what the content security policy has refused. */
    List<String> errors() {
        return browser.manage().logs().get("browser").getAll().stream()
                .map(LogEntry::getMessage)
                .filter(message -> !message.contains("Failed to load resource"))
                .toList();
    }

    @Override
    public void close() {
        try {
            assertThat(errors()).isEmpty();
        } finally {
            browser.quit();
        }
    }
}
