package dev.ratelimit.graphql;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Waits;
import graphql.ExecutionInput;
import graphql.ExecutionResult;
import graphql.GraphQL;
import graphql.analysis.MaxQueryDepthInstrumentation;
import graphql.execution.instrumentation.ChainedInstrumentation;
import graphql.execution.instrumentation.SimplePerformantInstrumentation;
import graphql.execution.preparsed.PreparsedDocumentEntry;
import graphql.extensions.ExtensionsBuilder;
import graphql.language.Document;
import graphql.parser.Parser;
import graphql.parser.ParserEnvironment;
import graphql.parser.ParserOptions;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.reactivestreams.Publisher;
import org.springframework.boot.graphql.autoconfigure.GraphQlSourceBuilderCustomizer;
import org.springframework.graphql.execution.GraphQlSource;
import reactor.core.Disposable;
import reactor.core.publisher.Flux;

/** Single operations whose estimate or ending is out of the ordinary. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class OperationsTest {
    private Node node;
    private GraphQL engine;

    private static NodeBuilder shop() {
        return Node.withRules("""
                        objects: {key: global, limit: [2 concurrent, 100000/day]}
                        reports.limit: 1/day
                        addresses.limit: 1/day
                        """)
                .set("ratelimit.graphql.rule=objects", "spring.main.web-application-type=none")
                .with(Shop.class);
    }

    @BeforeAll
    void start() {
        node = shop().bareWeb();
        engine = node.bean(GraphQlSource.class).graphQl();
    }

    @AfterAll
    void stop() {
        node.close();
    }

    private static Object costOf(ExecutionResult result) {
        return Objects.requireNonNull(
                Objects.requireNonNull(result.getExtensions(), result::toString).get("cost"));
    }

    private static Map<String, Long> cost(long requested, long actual) {
        return Map.of("requested", requested, "actual", actual);
    }

    private long slotsLeft() {
        return node.limiter().attempt("objects").peek().getQuotas().stream()
                .mapToLong(quota -> quota.getRemaining())
                .min()
                .orElseThrow();
    }

    @ParameterizedTest
    @CsvSource(delimiter = ';', textBlock = """
            { orders(first: 10) { related(first: 5) { id } } };            60; 10
            { orders(first: 2, last: 9) { id } };                           9;  2
            { orders(first: -5) { id } };                                   1;  0
            { orders { id } };                                              1;  3
            { orders(first: 4) { id } orders(first: 4) { name } };          4;  4
            { a: orders(first: 4) { id } b: orders(first: 4) { id } };      8;  8
            { orders(first: 4) { id @skip(if: true) } };                    4;  4
            { orders(first: 4) @skip(if: true) { id } };                    0;  0
            { page(first: 10) { edges { node { id } } } };                 21;  5
            { named { ... on Order { related(first: 3) { id } } } };        4;  2
            { __typename __schema { types { name fields { name } } } };     0;  0
            """)
    void estimatesAndCounts(String query, long requested, long actual) {
        assertThat(costOf(engine.execute(query))).isEqualTo(cost(requested, actual));
    }

    @Test
    void theCostStandsBesideTheApplicationsOwnExtensions() {
        ExecutionResult result = engine.execute(input -> {
            ExtensionsBuilder own = ExtensionsBuilder.newExtensionsBuilder().addValue("mine", 1);
            return input.query("{ orders(first: 2) { id } }").graphQLContext(Map.of(ExtensionsBuilder.class, own));
        });
        assertThat(result.getExtensions()).containsEntry("mine", 1).containsEntry("cost", cost(2, 2));
    }

    @Test
    void hugeSizesDoNotOverflow() {
        String query =
                "{ orders(first: 2147483647) {" + " related(first: 2147483647) {".repeat(40) + " id " + "}".repeat(42);
        assertThat(costOf(engine.execute(query))).isEqualTo(cost(Claim.MAX_COST, 0));
    }

    /** Spelled out, it has more fields than graphql-java would normalize. */
    @Test
    void fragmentsThatDoubleAtEachLevelAreAnsweredIfTheyFetchLittle() {
        String fragments = IntStream.range(0, 16)
                .mapToObj(level -> "fragment F%d on Order { a: related { ...F%2$d } b: related { ...F%2$d } }"
                        .formatted(level, level + 1))
                .collect(Collectors.joining(" ", "", " fragment F16 on Order { id }"));

        assertThat(costOf(unvalidated("{ orders(first: 0) { ...F0 } } " + fragments)))
                .isEqualTo(cost(0, 0));
        assertThat(costOf(unvalidated("{ orders(first: 1) { ...F0 } } " + fragments)))
                .isEqualTo(cost(131_071, 0));
    }

    /** Each path merges another set of fragments, so nothing that was worked out can be used again. */
    @Test
    void fragmentsThatMergeInExponentiallyManyWaysAreRefused() {
        StringBuilder query = new StringBuilder("{ orders(first: 1) { ...L0x0 } }");
        int depth = 40;
        int width = 24;
        for (int level = 0; level <= depth; level++) {
            for (int age = 0; age <= Math.min(level, width); age++) {
                String older = "...L%dx%d".formatted(level + 1, age == 0 ? 0 : age + 1);
                String born = age == 0 ? " ...L%dx1".formatted(level + 1) : "";
                query.append(" fragment L%dx%d on Order ".formatted(level, age))
                        .append(
                                level == depth || age == width
                                        ? "{ id }"
                                        : "{ a: related {%s%s} b: related {%1$s} }".formatted(older, born));
            }
        }
        assertThat(costOf(unvalidated(query.toString()))).isEqualTo(cost(Claim.MAX_COST, 0));
    }

    /** As for a persisted query, whose document is trusted. */
    private ExecutionResult unvalidated(String query) {
        Document document = Parser.parse(ParserEnvironment.newParserEnvironment()
                .document(query)
                .parserOptions(ParserOptions.getDefaultSdlParserOptions())
                .build());
        return engine.transform(builder -> builder.preparsedDocumentProvider(
                        (input, parse) -> CompletableFuture.completedFuture(new PreparsedDocumentEntry(document))))
                .execute(query);
    }

    @Test
    void aBadVariableInAFieldThatIsNeverReachedFailsNothing() {
        ExecutionResult result = engine.execute(ExecutionInput.newExecutionInput(
                        "query($no: Boolean = true) { orders(first: 2) { related(first: 1) { id @skip(if: $no) } } }")
                .variables(Collections.singletonMap("no", null)));

        assertThat(result.getErrors()).isEmpty();
        assertThat(costOf(result)).isEqualTo(cost(4, 2));
    }

    @Test
    void aPageThatComesAfterAHangUpCostsItsSize() {
        ExecutionInput input = ExecutionInput.newExecutionInput("{ slowPage(first: 30) { edges { node { id } } } }")
                .build();
        CompletableFuture<ExecutionResult> answer = engine.executeAsync(input);
        input.cancel();
        node.bean(Shop.class).slowWork().complete(true);

        assertThat(costOf(answer.join())).isEqualTo(cost(61, 31));
    }

    @Test
    void anInstrumentationThatAbortsLaterLeaksNoSlot() {
        GraphQL guarded = engine.transform(builder -> builder.instrumentation(
                new ChainedInstrumentation(List.of(engine.getInstrumentation(), new MaxQueryDepthInstrumentation(1)))));

        ExecutionResult result = guarded.execute("{ orders(first: 9) { related { id } } }");

        assertThat(result.getErrors()).singleElement().asString().contains("depth");
        assertThat(costOf(result)).isEqualTo(cost(18, 0));
        assertThat(slotsLeft()).isEqualTo(2);
    }

    @Test
    @Tag("tools")
    void onlyAStreamThatNobodyReadsLosesItsSlot() {
        String query = "subscription { placed(feed: \"quiet\") { id } }";
        Publisher<ExecutionResult> read =
                Objects.requireNonNull(engine.execute(query).getData());
        Disposable reader = Flux.from(read).subscribe();
        assertThat(engine.execute(query).getErrors()).isEmpty();

        Waits.until("the unread stream's slot", () -> slotsLeft() > 0);
        assertThat(slotsLeft()).isEqualTo(1);
        reader.dispose();
        assertThat(slotsLeft()).isEqualTo(2);
    }

    @Test
    void startUpStopsIfTheApplicationDropsTheInstrumentation() {
        GraphQlSourceBuilderCustomizer replacing = source ->
                source.configureGraphQl(builder -> builder.instrumentation(SimplePerformantInstrumentation.INSTANCE));

        assertThatThrownBy(() -> shop().bean("replacing", GraphQlSourceBuilderCustomizer.class, replacing)
                        .bareWeb())
                .hasStackTraceContaining("graphql.rule")
                .hasStackTraceContaining("no operation would pay");
    }
}
