package dev.ratelimit.manual;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** Follows the README and the first guide, and expects the responses that they print. */
class FirstLimitTest {
    @RestController
    static class Annotated {
        @GetMapping("/hello")
        @RateLimited(limit = "5/min")
        public String hello() {
            return "Hello";
        }
    }

    private static List<String> blocks(String page, String language) throws IOException {
        return ManualTest.examples()
                .filter(example ->
                        example.page().endsWith(page) && example.language().equals(language))
                .map(ManualTest.Example::text)
                .toList();
    }

    private static Node following(String page) throws IOException {
        return new NodeBuilder()
                .yaml(blocks(page, "yaml").get(0))
                .clock(new TestClock())
                .with(Annotated.class, HelloController.class)
                .bareWeb();
    }

    private static void assertIsAsPrinted(Http.Reply reply, String printed) {
        String[] headAndBody = printed.split("\n\n", 2);
        assertThat(headAndBody[0]).startsWith("HTTP/1.1 " + reply.status());
        headAndBody[0]
                .lines()
                .skip(1)
                .map(line -> line.split(": ", 2))
                .forEach(header -> assertThat(reply.header(header[0])).isEqualTo(header[1]));
        if (headAndBody.length > 1) {
            assertThat(reply.body()).isEqualToIgnoringWhitespace(headAndBody[1]);
        }
    }

    @Test
    void theReadmesAnnotationAndRuleEachRefuseTheSixthRequest() throws IOException {
        try (Node node = following("README.md")) {
            for (String path : List.of("/hello", "/api/hello")) {
                assertThat(node.statuses(5, path)).containsOnly(200);
                assertIsAsPrinted(node.get(path), blocks("README.md", "http").get(0));
            }
        }
    }

    @Test
    void theGuideShowsTheFirstResponseAndTheSixth() throws IOException {
        List<String> printed = blocks("start.md", "http");
        try (Node node = following("start.md")) {
            assertIsAsPrinted(node.get("/api/hello"), printed.get(0));
            assertThat(node.statuses(4, "/api/hello")).containsOnly(200);
            assertIsAsPrinted(node.get("/api/hello"), printed.get(1));
        }
    }
}
