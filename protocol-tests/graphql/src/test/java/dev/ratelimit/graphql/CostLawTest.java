package dev.ratelimit.graphql;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Billing;
import dev.ratelimit.Decision;
import dev.ratelimit.Statement;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.Waits;
import graphql.ErrorType;
import graphql.ExecutionResult;
import graphql.execution.instrumentation.Instrumentation;
import graphql.schema.GraphQLSchema;
import graphql.schema.idl.RuntimeWiring;
import graphql.schema.idl.SchemaGenerator;
import graphql.schema.idl.SchemaParser;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.LongConsumer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.graphql.ExecutionGraphQlResponse;
import org.springframework.graphql.execution.DefaultExecutionGraphQlService;
import org.springframework.graphql.execution.GraphQlSource;
import org.springframework.graphql.support.DefaultExecutionGraphQlRequest;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.ReactiveSecurityContextHolder;

/**
 * An operation pays for the objects that its fetchers gave, and gets the answer that it would get with no rule.
 * {@code -Dseed=7 -Dseeds=1} replays one seed.
 */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class CostLawTest {
    private static final long FIRST_SEED = Long.getLong("seed", 0);
    private static final int SEEDS = Integer.getInteger("seeds", 30);

    /** Spring for GraphQL 1.4 hides what is fetched after a hang-up, so that is paid for as it was asked for. */
    private static final boolean HIDES_VALUES =
            GraphQlSource.class.getPackage().getImplementationVersion().startsWith("1.");

    private Node node;

    private record Run(String query, RandomFetchers fetchers, CompletableFuture<ExecutionResult> answer) {
        ExecutionResult finish() {
            while (fetchers.isBusy()) {
                fetchers.finishOne();
            }
            assertThat(answer).as(query).isDone();
            return answer.join();
        }

        long owed() {
            return Math.max(query.startsWith("mutation") ? 1 : 0, fetchers.given());
        }
    }

    @BeforeAll
    void start(@TempDir Path journal) {
        node = Node.withRules("""
                        objects:
                          billed: true
                          store: memory
                          key: user
                          limit: [1 concurrent, 1000000000/month]
                          algorithm: fixed-window
                        """)
                .set("ratelimit.graphql.rule=objects", "ratelimit.billing.journal=" + journal)
                .bareWeb();
    }

    @AfterAll
    void stop() {
        node.close();
    }

    @Test
    void paysForWhatWasFetchedAndChangesNoAnswer() {
        forSeeds(FIRST_SEED, SEEDS, this::answers);
    }

    @Test
    void paysForWhatWasFetchedAroundAHangUp() {
        forSeeds(FIRST_SEED, SEEDS, this::hangsUp);
    }

    @Test
    @Tag("tools")
    void holdsOnMoreSeeds() {
        forSeeds(FIRST_SEED + SEEDS, 200, this::answers);
        forSeeds(FIRST_SEED + SEEDS, 200, this::hangsUp);
    }

    private static void forSeeds(long first, int count, LongConsumer law) {
        for (long seed = first; seed < first + count; seed++) {
            try {
                law.accept(seed);
            } catch (AssertionError | RuntimeException broken) {
                throw new AssertionError("Seed " + seed + ": " + broken.getMessage(), broken);
            }
        }
    }

    private void answers(long seed) {
        String user = "patient-" + seed;
        Run free = begin(seed, user, List.of());
        ExecutionResult expected = free.finish();
        assertThat(expected.getErrors()).noneMatch(error -> ErrorType.ValidationError.equals(error.getErrorType()));

        Run limited = begin(seed, user, limiter());
        Map<String, Object> answer = new HashMap<>(limited.finish().toSpecification());
        Map<?, ?> extensions = (Map<?, ?>) Objects.requireNonNull(answer.remove("extensions"));
        Map<?, ?> cost = (Map<?, ?>) Objects.requireNonNull(extensions.get("cost"));

        assertThat(answer).as(limited.query()).isEqualTo(expected.toSpecification());
        assertThat(limited.owed()).isEqualTo(free.owed());
        assertThat(cost.get("actual")).as(limited.query()).isEqualTo(limited.owed());
        assertThat((Long) cost.get("requested")).as(limited.query()).isGreaterThanOrEqualTo(limited.owed());
        assertThat(billed(user)).isEqualTo(limited.owed());
    }

    private void hangsUp(long seed) {
        String user = "hasty-" + seed;
        Run run = begin(seed, user, limiter());
        for (int steps = new Random(~seed).nextInt(6);
                steps > 0 && run.fetchers().isBusy();
                steps--) {
            run.fetchers().finishOne();
        }
        int lazyLists = run.fetchers().lazyLists();
        run.answer().cancel(false);
        Waits.until("a free slot", () -> {
            while (run.fetchers().isBusy()) {
                assertThat(hasSlot(user)).as("a free slot while a fetcher runs").isFalse();
                run.fetchers().finishOne();
            }
            return hasSlot(user);
        });
        assertThat(run.fetchers().isBusy()).as("work after the slot was freed").isFalse();
        // A list that nobody will read is paid for as it was asked for.
        boolean isExact = !HIDES_VALUES && lazyLists == run.fetchers().lazyLists();
        assertThat(billed(user)).as(run.query()).isBetween(run.owed(), isExact ? run.owed() : Long.MAX_VALUE);
    }

    /** Nothing may be left open. */
    private long billed(String user) {
        assertThat(hasSlot(user)).as("a free slot at the end").isTrue();
        Statement statement = node.bean(Billing.class).statement("objects", user);
        assertThat(statement.getReserved()).as("reserved").isZero();
        return statement.getUsed();
    }

    private boolean hasSlot(String user) {
        try (Decision decision = node.limiter().attempt("objects").key(user).reserve()) {
            return decision.isAllowed();
        }
    }

    private List<Instrumentation> limiter() {
        return node.context().getBeanProvider(Instrumentation.class).stream().toList();
    }

    private static Run begin(long seed, String user, List<Instrumentation> instrumentations) {
        Random random = new Random(new SplittableRandom(seed).nextLong());
        RandomFetchers fetchers = new RandomFetchers(seed);
        GraphQLSchema schema = new SchemaGenerator()
                .makeExecutableSchema(
                        new SchemaParser().parse(RandomSchema.draw(random)),
                        RuntimeWiring.newRuntimeWiring().wiringFactory(fetchers).build());
        String query = RandomQuery.draw(schema, random);
        DefaultExecutionGraphQlRequest request =
                new DefaultExecutionGraphQlRequest(query, null, RandomQuery.VARIABLES, null, "id", null);
        request.configureExecutionInput((input, builder) ->
                builder.dataLoaderRegistry(fetchers.loaders()).build());
        GraphQlSource source =
                GraphQlSource.builder(schema).instrumentation(instrumentations).build();
        return new Run(
                query,
                fetchers,
                new DefaultExecutionGraphQlService(source)
                        .execute(request)
                        .map(ExecutionGraphQlResponse::getExecutionResult)
                        .contextWrite(ReactiveSecurityContextHolder.withAuthentication(
                                new TestingAuthenticationToken(user, "", "USER")))
                        .toFuture());
    }
}
