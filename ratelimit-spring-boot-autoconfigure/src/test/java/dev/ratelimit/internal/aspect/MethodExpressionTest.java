package dev.ratelimit.internal.aspect;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.support.StaticListableBeanFactory;

class MethodExpressionTest {
    public record Order(@Nullable String customer) {}

    public static class Invoice {
        public final String customer = "bob";
    }

    public static class Names {
        public String of(Object value) {
            return "object";
        }

        public String of(String value) {
            return "text";
        }
    }

    private static MethodExpression expression(String text, boolean hasResult, String... parameters) {
        Map<String, Integer> positions =
                Map.of(parameters[0], 0, parameters.length > 1 ? parameters[1] : "p0", parameters.length - 1);
        return new MethodExpression(
                text, positions, hasResult, new StaticListableBeanFactory(Map.of("names", new Names())));
    }

    private static @Nullable Object[] arguments(@Nullable Object... values) {
        return values;
    }

    /** The second form goes through the interpreter. */
    @ParameterizedTest
    @ValueSource(strings = {"#b", "true ? #b : #a"})
    void aParameterIsTheKeyWhateverItsType(String text) {
        MethodExpression key = expression(text, false, "a", "b");
        assertThat(key.key(arguments("x", "ann"))).isEqualTo("ann");
        assertThat(key.key(arguments("x", 7L))).isEqualTo("7");
        assertThat(key.key(arguments("x", Optional.of("bob")))).isEqualTo("bob");
        assertThat(key.key(arguments("x", Optional.empty()))).isNull();
        assertThat(key.key(arguments("x", null))).isNull();
        assertThatThrownBy(() -> key.key(arguments("x", new Object()))).hasMessageContaining("no text of its own");
    }

    @Test
    void whatManyCallsHaveBroughtDoesNotBindTheNext() {
        MethodExpression property = expression("#a?.customer", false, "a");
        MethodExpression overload = expression("@names.of(#a)", false, "a");
        for (int i = 0; i < 1000; i++) {
            assertThat(property.key(arguments(new Order("ann")))).isEqualTo("ann");
            assertThat(overload.key(arguments(List.of()))).isEqualTo("object");
        }
        assertThat(property.key(arguments(new Invoice()))).isEqualTo("bob");
        assertThat(property.key(arguments(new Order(null)))).isNull();
        assertThat(property.key(arguments((Object) null))).isNull();
        assertThat(overload.key(arguments("ann"))).isEqualTo("text");
    }

    @Test
    void parallelCallsSeeOnlyTheirOwnArguments() {
        MethodExpression cost = expression("#a + T(Math).abs(#b)", false, "a", "b");
        assertThat(IntStream.range(0, 5000).parallel().filter(i -> cost.cost(arguments(i, -i), null, null) != 2L * i))
                .isEmpty();
    }

    @Test
    void anAssignmentReachesNeitherTheMethodNorTheNextCall() {
        MethodExpression cost = expression("(#a = #a + 1) + #a", false, "a");
        @Nullable Object[] arguments = arguments(1);
        assertThat(List.of(cost.cost(arguments, null, null), cost.cost(arguments, null, null)))
                .containsExactly(4L, 4L);
        assertThat(arguments).containsExactly(1);
    }

    @Test
    void theResultHidesAParameterOfItsNameAndTheErrorDoesNot() {
        Throwable error = new IllegalStateException("four");
        assertThat(expression("#result", true, "result").cost(arguments(1), 2, error))
                .isEqualTo(2);
        assertThat(expression("#result", false, "result").cost(arguments(1), null, null))
                .isEqualTo(1);
        assertThat(expression("#error", true, "error").cost(arguments(3), 2, error))
                .isEqualTo(3);
        assertThat(expression("#error.message.length()", true, "a").cost(arguments(3), 2, error))
                .isEqualTo(4);
    }
}
