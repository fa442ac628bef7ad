package dev.ratelimit.sample;

import static org.assertj.core.api.Assertions.assertThat;

import com.jayway.jsonpath.JsonPath;
import dev.ratelimit.testing.Http;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.SharedRedis;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.context.ConfigurableApplicationContext;

class AlertsTest {
    private static final Path ALERTS = Path.of("../docs/alerts.yml");

    /** The dashboard's, with its variables filled in. */
    private static List<String> queries() throws IOException {
        return JsonPath.<List<String>>read(
                        Files.readString(Path.of("../docs/grafana.json")), "$.panels[*].targets[*].expr")
                .stream()
                .map(query -> query.replace("$__rate_interval", "1m").replaceAll("\\$(job|rule)", ".*"))
                .toList();
    }

    @Test
    void everyNameInTheAlertsAndTheDashboardIsInARealScrape() throws IOException {
        try (ConfigurableApplicationContext context = SpringApplication.run(
                SampleApplication.class,
                "--server.port=0",
                "--ratelimit.timeout=20s",
                "--ratelimit.namespace=" + UUID.randomUUID(),
                "--ratelimit.redis.url=" + SharedRedis.URL,
                "--ratelimit.store=redis",
                "--ratelimit.region.coordinator=" + SharedRedis.URL,
                "--ratelimit.rules.shop.store=postgres",
                "--ratelimit.postgres.url=" + SharedPostgres.SQL.url(),
                "--ratelimit.region.name=eu",
                "--ratelimit.region.shares.eu=1")) {
            Http http = new Http(context.getEnvironment().getRequiredProperty("local.server.port", Integer.class));
            http.statuses(6, "/hello");
            String scrape = http.get("/actuator/prometheus").body();

            assertThat(scrape)
                    .contains(
                            "ratelimit_decisions_total{outcome=\"allowed\",rule=\"hello\"} 5.0",
                            "ratelimit_decisions_total{outcome=\"refused\",rule=\"hello\"} 1.0")
                    .containsPattern("ratelimit_redis_latency_seconds_count [1-9]")
                    .doesNotContain("127.0.0.1");
            assertThat(Pattern.compile("ratelimit_\\w+|outcome=\"[\\w-]+\"")
                            .matcher(Files.readString(ALERTS) + queries())
                            .results()
                            .map(MatchResult::group))
                    .isNotEmpty()
                    .allSatisfy(name -> assertThat(scrape).containsPattern(name + "[{ ,]"));
        }
    }

    @Test
    @Tag("tools")
    void promtoolAcceptsTheAlertsAndTheDashboardsQueries(@TempDir Path folder)
            throws IOException, InterruptedException {
        Path panels = Files.writeString(
                folder.resolve("panels.yml"),
                IntStream.range(0, queries().size())
                        .mapToObj(i -> "  - record: panel" + i + "\n    expr: '%s'\n")
                        .collect(Collectors.joining("", "groups:\n- name: panels\n  rules:\n", ""))
                        .formatted(queries().toArray()));
        Process promtool = new ProcessBuilder("promtool", "check", "rules", ALERTS.toString(), panels.toString())
                .redirectErrorStream(true)
                .start();
        assertThat(promtool.getInputStream()).asString(StandardCharsets.UTF_8).contains("SUCCESS");
        assertThat(promtool.waitFor()).isZero();
    }
}
