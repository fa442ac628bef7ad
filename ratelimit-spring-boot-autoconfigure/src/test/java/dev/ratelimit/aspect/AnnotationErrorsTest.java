package dev.ratelimit.aspect;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.RateLimited;
import dev.ratelimit.testing.Node;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class AnnotationErrorsTest {
    static class PrivateMethod {
        @RateLimited("r")
        private void call() {}
    }

    static class FinalMethod {
        @RateLimited("r")
        public final void call() {}
    }

    static class UnknownRule {
        @RateLimited("typo")
        public void call() {}
    }

    static class UnknownParameter {
        @RateLimited(value = "r", key = "#userId")
        public void call(String user) {}
    }

    static class BrokenExpression {
        @RateLimited(value = "r", cost = "#size +")
        public void call(int size) {}
    }

    static class UnknownKeySource {
        @RateLimited(value = "r", key = "cookie:id")
        public void call() {}
    }

    static class UnreadableLimit {
        @RateLimited(limit = "100")
        public void call() {}
    }

    static class CostTooHigh {
        @RateLimited(value = "r", cost = "4")
        public void call() {}
    }

    static class NegativeCost {
        @RateLimited(value = "r", cost = "-1")
        public void call() {}
    }

    static Stream<Arguments> mistakes() {
        return Stream.of(
                Arguments.of(PrivateMethod.class, "private"),
                Arguments.of(FinalMethod.class, "final"),
                Arguments.of(UnknownRule.class, "'typo'"),
                Arguments.of(UnknownParameter.class, "#userId, which is not a parameter"),
                Arguments.of(BrokenExpression.class, "'#size +'"),
                Arguments.of(UnknownKeySource.class, "'cookie:id'"),
                Arguments.of(UnreadableLimit.class, "'100'"),
                Arguments.of(CostTooHigh.class, "can never fit"),
                Arguments.of(NegativeCost.class, "'-1'"));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void stopStartUpAndNameTheMethod(Class<?> bean, String complaint) {
        assertThatThrownBy(() -> Node.withRules("r: {limit: 3/min}").with(bean).plain())
                .hasMessageContainingAll(bean.getName() + ".call", complaint);
    }
}
