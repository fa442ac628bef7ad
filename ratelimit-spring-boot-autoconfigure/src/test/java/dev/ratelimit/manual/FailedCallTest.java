package dev.ratelimit.manual;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.Billing;
import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.TestClock;
import java.util.Map;
import java.util.function.Consumer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The guides' tables of what a caller pays if the method throws. */
class FailedCallTest {
    static class Model {
        @RateLimited(value = "tokens", key = "#customer", cost = "100")
        public String withoutSettle(String customer) {
            throw new UnsupportedOperationException();
        }

        @RateLimited(value = "tokens", key = "#customer", cost = "100", settle = "#result.length()")
        public String needingTheResult(String customer) {
            throw new UnsupportedOperationException();
        }

        @RateLimited(value = "tokens", key = "#customer", cost = "100", settle = "#result?.length() ?: 5")
        public String givingANumber(String customer) {
            throw new UnsupportedOperationException();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "true, all, 100, 0, 5",
        "true, successes, 0, 0, 5",
        "false, all, 100, 100, 5",
        "false, successes, 0, 0, 5"
    })
    void aCallThatThrowsCostsWhatTheGuidesSay(
            boolean billed, String count, long withoutSettle, long needingTheResult, long givingANumber) {
        try (Node node = new NodeBuilder()
                .yaml(
                        "ratelimit.rules.tokens: {key: user, algorithm: fixed-window, limit: 1000/month, billed: %s, count: %s}"
                                .formatted(billed, count))
                .set("ratelimit.store=memory")
                .clock(new TestClock())
                .with(Model.class)
                .plain()) {
            Model model = node.bean(Model.class);
            Map<String, Consumer<String>> calls =
                    Map.of("ann", model::withoutSettle, "bob", model::needingTheResult, "eve", model::givingANumber);
            calls.forEach((customer, call) ->
                    assertThatThrownBy(() -> call.accept(customer)).isInstanceOf(UnsupportedOperationException.class));

            assertThat(paid(node, billed, "ann")).isEqualTo(withoutSettle);
            assertThat(paid(node, billed, "bob")).isEqualTo(needingTheResult);
            assertThat(paid(node, billed, "eve")).isEqualTo(givingANumber);
        }
    }

    private static long paid(Node node, boolean billed, String customer) {
        return billed
                ? node.bean(Billing.class).statement("tokens", customer).getUsed()
                : 1000 - node.left("tokens", "key=" + customer).get(0);
    }
}
