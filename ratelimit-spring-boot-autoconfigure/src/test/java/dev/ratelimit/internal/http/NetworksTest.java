package dev.ratelimit.internal.http;

import static org.assertj.core.api.Assertions.assertThat;

import inet.ipaddr.IPAddress;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** An IPv4 address that is read without the parser is read as the parser would. */
class NetworksTest {
    private static final List<String> PARTS = List.of(
            "0", "0", "1", "9", "10", "10", "127", "128", "200", "255", "255", "256", "00", "010", "1000", "", "a",
            " 1", "-1", "\u0661");
    private static final Networks RANGES =
            Networks.parse(List.of("10.0.0.0/9", "200.1.9.10", "255.255.0.1/16", "::ffff:9.0.0.0/104", "::/1"));

    @Test
    void theCanonicalSpellingGivesTheParsersNumberAndRanges() {
        Random random = new Random(1);
        int canonical = 0;
        for (int i = 0; i < 30_000; i++) {
            String text = Stream.generate(() -> PARTS.get(random.nextInt(PARTS.size())))
                    .limit(i % 4 == 0 ? 1 + random.nextInt(5) : 4)
                    .collect(Collectors.joining("."));
            IPAddress parsed = Networks.address(text);
            boolean isCanonical = parsed != null && parsed.toCanonicalString().equals(text);
            canonical += isCanonical ? 1 : 0;

            assertThat(Networks.canonicalIpv4(text))
                    .as(text)
                    .isEqualTo(isCanonical ? parsed.toIPv4().longValue() : -1);
            assertThat(RANGES.test(text)).as(text).isEqualTo(parsed != null && RANGES.contains(parsed));
        }
        assertThat(canonical).isGreaterThan(1000);
    }
}
