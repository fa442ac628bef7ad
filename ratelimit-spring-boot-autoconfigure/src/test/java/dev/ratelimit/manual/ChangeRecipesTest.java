package dev.ratelimit.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.TestClock;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Runs the recipes of docs/changes.md. */
class ChangeRecipesTest {

    record Contracts(RateLimitAdmin admin) {
        void sign(String organisation, String limits, Duration term, String number) {
            admin.override("api", "header:X-Org=" + organisation, limits, term, "contract " + number);
        }

        void reprice(String plan, String limits) {
            admin.changeRule("api", Map.of("plans." + plan, limits), null, "new price list");
        }
    }

    record BlockList(RateLimitAdmin admin) {
        void load(Path file) throws IOException {
            List<String> callers = Files.readAllLines(file).stream()
                    .map(line -> line.replaceFirst("[#;].*", "").strip())
                    .filter(range -> !range.isEmpty())
                    .map(range -> "ip=" + range)
                    .toList();
            for (int from = 0; from < callers.size(); from += 10_000) {
                List<String> some = callers.subList(from, Math.min(callers.size(), from + 10_000));
                admin.block(some, Duration.ofHours(36), "daily block list");
            }
        }
    }

    @Test
    void contractsAndABlockListHold(@TempDir Path folder) throws IOException {
        TestClock clock = new TestClock();
        try (Node node = StoreKind.MEMORY
                .withRules("api: {match: /api, key: 'header:X-Org', plan: 'header:Plan', limit: 10/day}")
                .set("ratelimit.trusted-proxies=127.0.0.1")
                .clock(clock)
                .web()) {
            Contracts contracts = new Contracts(node.bean(RateLimitAdmin.class));
            Supplier<Stream<String>> limits = () -> Stream.of("acme", "other")
                    .map(name -> node.get("/api", "X-Org", name, "Plan", "team").header("X-RateLimit-Limit"));
            contracts.sign("acme", "5000/day", Duration.ofDays(365), "17");
            contracts.reprice("team", "700/day");
            assertThatThrownBy(() -> contracts.sign("acme", "lots", Duration.ofDays(1), "18"))
                    .hasMessageContaining("'lots' is not a limit");
            assertThat(limits.get()).containsExactly("5000", "700");

            BlockList blockList = new BlockList(node.bean(RateLimitAdmin.class));
            Supplier<Stream<Integer>> statuses = () -> Stream.of("203.0.113.9", "192.0.2.7", "2001:db8::1", "192.0.2.8")
                    .map(from -> node.get("/api", "X-Forwarded-For", from).status());
            Path file = folder.resolve("list.txt");
            blockList.load(
                    Files.writeString(file, "# today\n203.0.113.0/24 ; a comment\n\n192.0.2.7\n2001:db8::/32\n"));
            assertThat(statuses.get()).containsExactly(429, 429, 429, 200);
            clock.advance(Duration.ofDays(1));
            blockList.load(Files.writeString(file, "192.0.2.7"));
            clock.advance(Duration.ofDays(1));
            assertThat(statuses.get()).containsExactly(200, 429, 200, 200);

            clock.advance(Duration.ofDays(363));
            assertThat(limits.get()).containsOnly("700");
        }
    }
}
