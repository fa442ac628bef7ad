package dev.ratelimit.autoconfigure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import dev.ratelimit.testing.Waits;
import io.micrometer.core.instrument.MeterRegistry;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("tools")
class ManyRulesTest {
    @Test
    void tenThousandRulesBindAndEachGetsItsMetersWhenItIsUsed() {
        String rules = IntStream.range(0, 10_000)
                .mapToObj(i -> "r%d: {match: /p%d/**, limit: %d/min}\n".formatted(i, i, i + 1))
                .collect(Collectors.joining());
        try (Node node = StoreKind.MEMORY.withRules(rules).plain()) {
            assertThat(node.bean(MeterRegistry.class).getMeters()).hasSizeBetween(250 * 12, 251 * 12);
            assertThat(node.limiter()
                            .tryAcquire("r9999", "k")
                            .getQuotas()
                            .get(0)
                            .getLimit())
                    .isEqualTo(10_000);
            Waits.until("its count shows", () -> node.count("ratelimit.decisions", "rule", "r9999") == 1);
        }
    }
}
