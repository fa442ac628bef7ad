package dev.ratelimit.postgres;

import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.testing.FaultyLink;
import dev.ratelimit.testing.Load;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.SharedRedis;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.springframework.core.io.ClassPathResource;

/** Real time is the subject: each test has a server of its own to harm, and a short timeout. */
@Tag("tools")
class PostgresFaultsTest {
    private static final String RULES = """
    r: {limit: 1/366d burst 1000000}
    """;

    @AutoClose
    private final PostgresProcess postgres = new PostgresProcess("fsync = off").start();

    private NodeBuilder builder(String url) {
        return Node.withRules(RULES)
                .set("ratelimit.store=postgres", "ratelimit.postgres.url=" + url, "ratelimit.timeout=400ms");
    }

    private static String problem(Node node) {
        return String.valueOf(node.bean(StoreStatus.class).details().get("problem"));
    }

    private static void awaitProblem(Node node, String... words) {
        Waits.until("health names " + List.of(words), () -> Stream.of(words).allMatch(problem(node)::contains));
        assertThat(node.limiter().tryAcquire("r", "k").isApproximate()).isTrue();
    }

    private static void awaitHealed(Node node) {
        Waits.until(
                "it heals",
                () -> !node.limiter().tryAcquire("r", "k").isApproximate()
                        && problem(node).equals("null"));
    }

    enum Harm {
        CRASH,
        FREEZE,
        LOST_REPLIES
    }

    /** What the store counts lies between the calls that it answered and all that were made. */
    @ParameterizedTest
    @EnumSource
    void noCallFailsOrWaitsLongOrIsChargedTwice(Harm harm) throws IOException {
        AtomicLong calls = new AtomicLong();
        AtomicLong exact = new AtomicLong();
        try (FaultyLink link = new FaultyLink(postgres.port());
                Node node = builder(Sql.at(link.port()).url()).plain()) {
            Load load = new Load(i -> {
                Decision decision = node.limiter().tryAcquire("r", "loaded");
                calls.incrementAndGet();
                exact.addAndGet(decision.isApproximate() ? 0 : 1);
                return decision.isAllowed() ? 200 : 429;
            });
            try (load) {
                Waits.until("calls are counted", () -> exact.get() > 50);
                switch (harm) {
                    case CRASH -> postgres.kill();
                    case FREEZE -> postgres.freeze();
                    case LOST_REPLIES -> link.dropReplies(true);
                }
                Waits.until("it is degraded", () -> node.isDegraded() && calls.get() - exact.get() > 200);
                switch (harm) {
                    case CRASH -> postgres.start();
                    case FREEZE -> postgres.thaw();
                    case LOST_REPLIES -> link.dropReplies(false);
                }
                long before = exact.get();
                Waits.until("it heals", () -> exact.get() > before + 50);
            }
            assertThat(load.statuses()).containsOnly(200);
            assertThat(load.slowest()).isLessThan(Duration.ofSeconds(2));
            awaitHealed(node);
            long counted = 1_000_000
                    - node.limiter()
                            .attempt("r")
                            .key("loaded")
                            .peek()
                            .getQuotas()
                            .get(0)
                            .getRemaining();
            assertThat(counted)
                    .as("only calls on the wire may land unanswered")
                    .isBetween(exact.get(), exact.get() + 20);
            assertThat(node.count("ratelimit.store.resets")).isZero();
        }
    }

    @Test
    void aStandbyIsNamedAndUsedOnceItIsPromoted() throws IOException {
        try (FaultyLink link = new FaultyLink(postgres.port());
                Node node = builder(Sql.at(link.port()).url()).plain()) {
            node.served(3, "r", "kept");
            try (PostgresProcess standby = new PostgresProcess(postgres).start()) {
                link.leadTo(standby.port());
                postgres.kill();
                awaitProblem(node, "read-only", "Promote");
                standby.sql().run("SELECT pg_promote()");
                awaitHealed(node);
                assertThat(node.limiter()
                                .tryAcquire("r", "kept")
                                .getQuotas()
                                .get(0)
                                .getRemaining())
                        .isEqualTo(999_996);
            }
        }
    }

    @Test
    void ofSeveralHostsThePrimaryIsUsed() {
        try (PostgresProcess standby = new PostgresProcess(postgres).start();
                Node node = builder(postgres.sql().url().replace("//", "//127.0.0.1:" + standby.port() + ","))
                        .plain()) {
            awaitHealed(node);
            postgres.kill();
            standby.sql().run("SELECT pg_promote()");
            awaitHealed(node);
            assertThat(standby.sql().number("SELECT count(*) FROM ratelimit_buckets"))
                    .isPositive();
        }
    }

    @Test
    void eachProblemThatNeedsAPersonIsNamedWithItsFixAndEndsWithIt() throws IOException {
        Sql sql = postgres.sql();
        sql.run("CREATE USER limiter PASSWORD 'other' CONNECTION LIMIT 0");
        try (Node node = builder(Sql.withoutLogin(postgres.port()))
                .set(
                        "ratelimit.postgres.username=limiter",
                        "ratelimit.postgres.password=secret",
                        "ratelimit.postgres.initialize-schema=never")
                .plain()) {
            awaitProblem(node, "refuses the login", "ratelimit.postgres.username");
            assertThat(problem(node)).doesNotContain("secret");
            sql.run("ALTER USER limiter PASSWORD 'secret'");
            awaitProblem(node, "no connection left", "max_connections");
            sql.run("ALTER USER limiter CONNECTION LIMIT 2");
            awaitProblem(node, "lacks the limiter's tables", "schema.sql");
            sql.run(new ClassPathResource("dev/ratelimit/postgres/schema.sql")
                    .getContentAsString(StandardCharsets.UTF_8));
            awaitProblem(node, "denies", "Grant");
            sql.run("GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO limiter");
            awaitHealed(node);
        }
    }

    @Test
    void whileCommitsHangItStaysDegradedAndLeavesFewSessionsBehind() {
        try (Node node = builder(postgres.sql().url()).plain()) {
            postgres.sql().run("ALTER SYSTEM SET synchronous_standby_names = gone");
            postgres.sql().run("SELECT pg_reload_conf()");
            Waits.until(
                    "health names it",
                    () -> node.limiter().tryAcquire("r", "k").isApproximate()
                            && problem(node).contains("synchronous_standby_names"));
            Waits.until("it has tried many times", () -> postgres.log().split("lock timeout").length > 10);
            assertThat(node.isDegraded()).isTrue();
            assertThat(postgres.sql().number("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
                    .isLessThanOrEqualTo(4);
            postgres.sql().run("ALTER SYSTEM RESET synchronous_standby_names");
            postgres.sql().run("SELECT pg_reload_conf()");
            awaitHealed(node);
        }
    }

    /** The commit waits for a standby that is not there, until after the node has given up its connection. */
    private Decision callWhoseCommitLandsLate(Node node, String rule) {
        Sql sql = postgres.sql();
        awaitHealed(node);
        node.served(1, rule, "k");
        String versions = "SELECT xmin::text FROM ratelimit_buckets WHERE id ~ '^.{16}:.{8}$' ORDER BY id";
        List<String> before = sql.run(versions);
        sql.run("ALTER SYSTEM SET synchronous_standby_names = gone");
        sql.run("SELECT pg_reload_conf()");
        Waits.until(
                "commits hang",
                () -> sql.number("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") > 0);
        Decision decision = node.limiter().tryAcquire(rule, "k");
        Waits.until("it is degraded", node::isDegraded);
        sql.run("ALTER SYSTEM RESET synchronous_standby_names");
        sql.run("SELECT pg_reload_conf()");
        Waits.until("the commit has landed", () -> !sql.run(versions).equals(before));
        awaitHealed(node);
        return decision;
    }

    @Test
    void aRequestWhoseCommitLandsLateCountsOnlyIfItWasServed() {
        try (Node node = builder(postgres.sql().url())
                .set(
                        "ratelimit.rules.local.limit=10/366d",
                        "ratelimit.rules.closed.limit=10/366d",
                        "ratelimit.rules.closed.on-failure=closed")
                .plain()) {

            assertThat(callWhoseCommitLandsLate(node, "local").isAllowed()).isTrue();
            assertThat(callWhoseCommitLandsLate(node, "closed").isUnavailable()).isTrue();

            Waits.until(
                    "the refused call is refunded",
                    () -> node.limiter().attempt("closed").key("k").peek().getQuotas().stream()
                            .anyMatch(quota -> quota.getRemaining() == 9));
            assertThat(node.limiter()
                            .attempt("local")
                            .key("k")
                            .peek()
                            .getQuotas()
                            .get(0)
                            .getRemaining())
                    .isEqualTo(8);
        }
    }

    @Test
    void droppedTablesAreMadeAgainAndTheLossIsReported() {
        try (Node node = builder(postgres.sql().url()).plain()) {
            Waits.until(
                    "it has beaten twice",
                    () -> postgres.sql()
                                    .number(
                                            "SELECT count(*) FROM ratelimit_nodes WHERE xmin::text <> (SELECT xmin::text FROM ratelimit_buckets WHERE id LIKE '%witness')")
                            == 1);
            postgres.sql().run("DROP TABLE ratelimit_buckets");
            Waits.until("the loss is seen", () -> node.count("ratelimit.store.resets") == 1);
            awaitHealed(node);
            assertThat(node.warnings()).singleElement().asString().contains("PostgreSQL has lost");
            postgres.sql().run("DROP TABLE ratelimit_overrides");
            Waits.until(
                    "that is made again too",
                    () -> postgres.sql().number("SELECT count(to_regclass('ratelimit_overrides'))") == 1);
            awaitHealed(node);
        }
    }

    @Test
    void aRowThatAnotherTransactionKeepsHoldsUpOnlyItsOwnCaller() throws SQLException {
        try (Node node = builder(postgres.sql().url())
                        .set("ratelimit.timeout=2s")
                        .plain();
                Connection holder = postgres.sql().open()) {
            node.served(1, "r", "held");
            holder.createStatement()
                    .execute("BEGIN; SELECT FROM ratelimit_buckets WHERE id NOT LIKE 'probe%' FOR UPDATE");
            CompletableFuture<Decision> held =
                    node.limiter().attempt("r").key("held").acquireAsync();
            assertThat(node.limiter().tryAcquire("r", "other").isApproximate()).isFalse();
            assertThat(held.join().isApproximate()).isTrue();
            holder.createStatement().execute("ROLLBACK");
            assertThat(node.limiter().tryAcquire("r", "held").getQuotas().get(0).getRemaining())
                    .isEqualTo(999_998);
        }
    }

    /** The frozen node gets no reply to its lock, and so never goes on. */
    @Test
    void theLocksOfAFrozenNodeEndAfterASecond() throws IOException {
        NodeBuilder builder = builder(postgres.sql().url());
        AtomicReference<String> key = new AtomicReference<>("");
        try (FaultyLink link = new FaultyLink(postgres.port());
                Node well = builder.plain();
                Node frozen = builder.set(
                                "ratelimit.postgres.url=" + Sql.at(link.port()).url(), "ratelimit.timeout=1s")
                        .plain()) {
            Waits.until("a lock is left behind", () -> {
                link.delayReplies(Duration.ZERO);
                awaitHealed(frozen);
                // A node locks a row that it has not seen before.
                key.set(UUID.randomUUID().toString());
                well.served(1, "r", key.get());
                link.delayReplies(Duration.ofMinutes(1));
                return !frozen.limiter()
                        .attempt("r")
                        .key(key.get())
                        .acquireAsync()
                        .isDone();
            });
            Waits.until(
                    "the server ends that session",
                    () -> well.limiter().tryAcquire("r", key.get()).isAllowed()
                            && postgres.log().contains("idle-in-transaction timeout"));
            awaitHealed(well);
        }
    }

    @Test
    void aRuleInOneStoreStaysExactWhileTheOtherIsFrozen() {
        try (Node node = Node.withRules("""
    rate: {match: /**, key: ip, limit: 100/day, on-failure: closed, stage: after-security}
    money: {match: /**, key: ip, limit: 100/day, store: postgres}
    """)
                .redis(SharedRedis.URL)
                .set("ratelimit.postgres.url=" + postgres.sql().url(), "ratelimit.timeout=1s")
                .web()) {
            assertThat(node.statuses(1, "/a")).containsOnly(200);
            postgres.freeze();
            assertThat(node.statuses(5, "/a")).containsOnly(200);
            assertThat(node.count("ratelimit.sources", "rule", "rate", "source", "redis"))
                    .isEqualTo(6);
            Waits.until("it is degraded", node::isDegraded);
            assertThat(node.get("/actuator/health").body()).contains("\"degradedStores\":[\"postgres\"]");
        }
    }
}
