package dev.ratelimit.internal.http;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.StoreKind;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.http.server.PathContainer;

class RouteIndexTest {
    private static final List<String> IN_PATTERNS = List.of("a", "a", "b", "c", "*", "{v#}", "{v#:[ab]}", "a*", "?");
    private static final List<String> IN_PATHS = List.of("a", "a", "b", "c", "ab", "%61", "a;x=1", ";x", "");

    private final Random random = new Random(1);

    @Test
    void itFindsWhatTryingEveryPatternFinds() {
        Map<String, Rule> rules = read(IntStream.range(0, 60)
                .mapToObj(i ->
                        "r%d: {match: ['%s', '%s/**'], limit: 1/s}\n".formatted(i, any(IN_PATTERNS), any(IN_PATTERNS)))
                .collect(Collectors.joining()));
        RouteIndex index = indexOf(rules);
        for (int i = 0; i < 1000; i++) {
            List<PathContainer> forms = Stream.generate(() -> PathContainer.parsePath(any(IN_PATHS)))
                    .limit(1 + i % 2)
                    .toList();
            List<Rule> expected = rules.values().stream()
                    .filter(rule -> rule.httpMatch().stream()
                            .map(RouteIndex::compile)
                            .anyMatch(pattern -> forms.stream().anyMatch(pattern::matches)))
                    .toList();

            assertThat(index.matches("GET", List.of(forms), true))
                    .as("%s", forms)
                    .map(RouteIndex.Match::rule)
                    .isEqualTo(expected);
        }
    }

    @Test
    void theVariablesAreThoseOfTheFirstFormAndOfThePatternWithTheFewestLeadingLiterals() {
        RouteIndex index = indexOf(read("r: {match: ['/a/{v}/c', '/{v}/b/c', '/*/{v}/**'], limit: 1/s}"));

        assertThat(variableIn(index, "/a/b/c")).containsExactly("a");
        assertThat(variableIn(index, "/a/x/c", "/y/b/c")).containsExactly("x");
    }

    private static List<String> variableIn(RouteIndex index, String... forms) {
        return index
                .matches(
                        "GET",
                        List.of(Stream.of(forms).map(PathContainer::parsePath).toList()),
                        true)
                .stream()
                .map(match -> match.variable("v"))
                .toList();
    }

    private String any(List<String> segments) {
        return IntStream.range(0, 1 + random.nextInt(4))
                .mapToObj(
                        i -> "/" + segments.get(random.nextInt(segments.size())).replace("#", "" + i))
                .collect(Collectors.joining());
    }

    private static Map<String, Rule> read(String rules) {
        try (Node node = StoreKind.MEMORY.withRules(rules).plain()) {
            return node.bean(Rulebook.class).configured();
        }
    }

    private static RouteIndex indexOf(Map<String, Rule> rules) {
        return new RouteIndex(rules, new HostRouting(false, List.of(), List.of()));
    }
}
