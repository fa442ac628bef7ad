package dev.ratelimit.bench;

import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.Sql;
import io.github.bucket4j.Bucket;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.distributed.proxy.ProxyManager;
import io.github.bucket4j.distributed.proxy.optimization.Optimization;
import io.github.bucket4j.distributed.proxy.optimization.Optimizations;
import io.github.bucket4j.postgresql.Bucket4jPostgreSQL;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.springframework.util.Assert;

/** The store in PostgreSQL beside Bucket4j's, on a server with its defaults and so with durable commits. */
final class PostgresRace {
    static final Driver THREADS = Driver.threads(64);
    static final int KEYS = 10_000;

    private static final Duration ROUND = Duration.ofMillis(500);
    private static final int MILLION = 1_000_000;
    private static final String SLOW_REFILL = "r: {limit: 1/day burst 1000000000}";

    private PostgresRace() {}

    static void run() throws Exception {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            Sql sql = postgres.sql();
            List<Contender> all = List.of(
                    ours(sql, "ratelimit", Ours.ROOMY, Contender.API_KEYS::get),
                    bucket4j(sql, "row locks", false, Optimization.NONE_OPTIMIZED),
                    bucket4j(sql, "row locks, batching", false, Optimizations.batching()),
                    bucket4j(sql, "advisory locks, batching", true, Optimizations.batching()));
            all.forEach(contender -> filled(contender, KEYS));
            System.out.printf(
                    "%n### PostgreSQL%n%n| | Ours, a second (range) | Our p99, ms | Bucket4j's best | Its way | Ratio (middle half) |%n|---|--:|--:|--:|---|--:|%n");
            race("64 threads, 10,000 keys", THREADS, KEYS, all);
            race("64 threads, one key", THREADS, 1, all);
            race("One thread", Driver.threads(1), KEYS, all);
            for (Contender contender : all) {
                contender.resources().close();
            }
            if (Options.isWanted("Four nodes")) {
                PostgresNodes.run(sql);
            }
        }
    }

    /** Ours is the first. The contenders take turns, so that a slow spell of the disk hits them all. */
    private static void race(String title, Driver driver, int keys, List<Contender> all) throws IOException {
        if (!Options.isWanted(title)) {
            return;
        }
        List<List<Round>> rounds = new ArrayList<>();
        for (int round = -Options.warmUpRounds(4); round < Race.ROUNDS; round++) {
            List<Round> turns =
                    all.stream().map(each -> round(each, driver, keys)).toList();
            if (round >= 0) {
                rounds.add(turns);
            } else {
                Race.letCompilerCatchUp();
            }
        }
        Race.profile(() -> Round.run(all.get(0), driver, keys, ROUND.multipliedBy(10), List.of()));
        int best = IntStream.range(1, all.size())
                .boxed()
                .max(Comparator.comparingDouble(
                        peer -> Race.median(rounds, turns -> turns.get(peer).perSecond())))
                .orElseThrow();
        System.out.printf(
                Locale.ROOT,
                "| %s | %s | %.1f | %s | %s | %s |%n",
                title,
                Race.withRange(rounds, turns -> turns.get(0).perSecond()),
                Race.median(rounds, turns -> turns.get(0).p99Micros()) / 1000,
                Race.withRange(rounds, turns -> turns.get(best).perSecond()),
                all.get(best).name(),
                Race.withMiddleHalf(
                        rounds,
                        turns -> turns.get(0).perSecond() / turns.get(best).perSecond()));
    }

    static Round round(Contender contender, Driver driver, int keys) {
        return Round.run(contender, driver, keys, ROUND, List.of());
    }

    static Contender filled(Contender contender, int keys) {
        Assert.state(Parallel.count(64, keys, contender.decide()) == keys, "A contender gave the wrong answer");
        return contender;
    }

    static String newName() {
        return "t" + UUID.randomUUID().toString().replace("-", "");
    }

    static NodeBuilder builder(Sql sql, String rules, String schema) {
        return Node.withRules(rules)
                .set(
                        "ratelimit.store=postgres",
                        "ratelimit.postgres.url=" + sql.url(),
                        "ratelimit.postgres.schema=" + schema);
    }

    private static Contender ours(Sql sql, String name, String rules, IntFunction<String> keys) {
        return Ours.of(name, builder(sql, rules, newName()), keys, true);
    }

    /** Its pool has 16 connections, where ours has one for decisions. */
    private static Contender bucket4j(Sql sql, String name, boolean advisory, Optimization optimization) {
        String table = newName();
        sql.run("CREATE TABLE " + table + " (id bigint PRIMARY KEY, state bytea, expires_at bigint)");
        HikariDataSource pool = new HikariDataSource();
        pool.setJdbcUrl(sql.url());
        pool.setMaximumPoolSize(16);
        ProxyManager<Long> proxies = advisory
                ? Bucket4jPostgreSQL.advisoryLockBasedBuilder(pool).table(table).build()
                : Bucket4jPostgreSQL.selectForUpdateBasedBuilder(pool)
                        .table(table)
                        .build();
        BucketConfiguration configuration = BucketConfiguration.builder()
                .addLimit(limit -> limit.capacity(100_000_000_000L).refillGreedy(1000, Duration.ofSeconds(1)))
                .build();
        List<? extends Bucket> buckets = LongStream.range(0, KEYS)
                .mapToObj(
                        key -> proxies.builder().withOptimization(optimization).build(key, () -> configuration))
                .toList();
        return new Contender(name, key -> buckets.get(key).tryConsume(1), pool);
    }

    static void growth() throws Exception {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            growth(postgres.sql());
        }
    }

    private static void growth(Sql sql) throws Exception {
        Contender million = ours(sql, "1,000,000 callers", SLOW_REFILL, Contender::apiKey);
        for (int from = 0; from < MILLION; from += KEYS) {
            IntStream.range(from, from + KEYS)
                    .mapToObj(million.decideAsync())
                    .toList()
                    .forEach(answer -> Assert.state(answer.toCompletableFuture().join(), "A caller was refused"));
        }
        sql.run("VACUUM ANALYZE");
        Race.run(
                "Growth, 64 threads",
                THREADS,
                MILLION,
                List.of(),
                million,
                ours(sql, "10,000 callers", Ours.ROOMY, key -> Contender.apiKey(key % KEYS)));
    }

    /** Four nodes on the same keys for ten minutes. It fails unless the store has counted each decision once. */
    static void size() throws Exception {
        try (PostgresProcess postgres = new PostgresProcess().start()) {
            Sql sql = postgres.sql();
            NodeBuilder builder = builder(sql, "r: {limit: 1000000000/365d, algorithm: sliding-window}", "public");
            Contender all = PostgresNodes.four(builder);
            System.out.printf("%n| Minute | Decisions so far | Table and indexes, KB |%n|--:|--:|--:|%n");
            long decisions = 0;
            for (int minute = 1; minute <= Integer.getInteger("minutes", 10); minute++) {
                decisions += THREADS.call(
                                all,
                                KEYS,
                                System.nanoTime() + Duration.ofMinutes(1).toNanos())
                        .getTotalCount();
                System.out.printf(
                        Locale.ROOT,
                        "| %d | %,d | %,d |%n",
                        minute,
                        decisions,
                        sql.number("SELECT pg_total_relation_size('ratelimit_buckets') / 1024"));
            }
            all.resources().close();
            Node reader = builder.plain();
            long counted = Parallel.map(
                            64,
                            KEYS,
                            key -> reader.limiter()
                                    .attempt("r")
                                    .key(Contender.API_KEYS.get(key))
                                    .peek()
                                    .getQuotas()
                                    .get(0))
                    .stream()
                    .mapToLong(quota -> quota.getLimit() - quota.getRemaining())
                    .sum();
            long deadlocks = sql.number("SELECT sum(deadlocks) FROM pg_stat_database");
            System.out.printf(Locale.ROOT, "%nThe store counted %,d, and had %d deadlocks.%n", counted, deadlocks);
            Ours.close(reader);
            Assert.state(counted == decisions && deadlocks == 0, "It was not exact");
        }
    }
}
