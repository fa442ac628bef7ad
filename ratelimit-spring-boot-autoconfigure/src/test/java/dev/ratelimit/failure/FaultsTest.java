package dev.ratelimit.failure;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.testing.Fault;
import dev.ratelimit.testing.FaultDrill;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@Tag("tools")
class FaultsTest {
    private static final Map<Integer, Long> EXACT = Map.of(200, 20L, 429, 30L);

    @ParameterizedTest
    @EnumSource
    void eachPolicyDoesWhatItSaysAndRecoveryNeedsNobody(Fault fault) throws Exception {
        FaultDrill.Result result = FaultDrill.run(fault, Duration.ofSeconds(fault.isOutage() ? 1 : 20), Duration.ZERO);

        assertThat(result.loadStatuses()).containsExactly(200);
        assertThat(result.local()).as("two nodes serve the limit between them").isEqualTo(EXACT);
        assertThat(result.healthSaidDegraded()).isEqualTo(fault.isOutage());
        if (fault.isOutage()) {
            assertThat(result.open()).isEqualTo(Map.of(200, 50L));
            assertThat(result.closed()).isEqualTo(Map.of(503, 50L));
            assertThat(result.servedHalfSpent())
                    .as("the node that saw the spending serves half of the rest, and the other its whole part")
                    .isEqualTo(fault.precedesStart() ? 20 : 25);
            assertThat(result.afterwards())
                    .as("the outage is not charged afterwards")
                    .isEqualTo(EXACT);
        } else {
            assertThat(List.of(result.open(), result.closed())).containsOnly(EXACT);
            assertThat(result.servedHalfSpent()).isEqualTo(FaultDrill.LIMIT);
        }
    }
}
