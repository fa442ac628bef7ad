package dev.ratelimit.postgres;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.zaxxer.hikari.HikariDataSource;
import dev.ratelimit.RateLimitAdmin;
import dev.ratelimit.internal.postgres.Address;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.PostgresServer;
import dev.ratelimit.internal.postgres.Schema;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.rulebook.Rulebook;
import dev.ratelimit.internal.store.StoreStatus;
import dev.ratelimit.testing.Certificate;
import dev.ratelimit.testing.DirectStore;
import dev.ratelimit.testing.Node;
import dev.ratelimit.testing.NodeBuilder;
import dev.ratelimit.testing.Parallel;
import dev.ratelimit.testing.Ports;
import dev.ratelimit.testing.PostgresProcess;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.Unprivileged;
import dev.ratelimit.testing.Waits;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import java.util.function.Supplier;
import javax.sql.DataSource;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.ssl.pem.PemSslStoreBundle;
import org.springframework.boot.ssl.pem.PemSslStoreDetails;
import org.springframework.core.NestedExceptionUtils;

/** How the limiter finds the application's database, and behaves in it. */
class GuestTest {
    private static final String RULE = "r: {limit: 3/day}";

    @TempDir
    private static Path directory;

    @AutoClose
    private static PostgresProcess postgres;

    private static Certificate certificate;

    @BeforeAll
    static void start() throws IOException {
        certificate = Certificate.create(directory, "postgres");
        postgres = new PostgresProcess("fsync = off").requiring(certificate).start();
        postgres.sql().run("CREATE USER shop PASSWORD 'p@ss+w/rd'; CREATE SCHEMA shop AUTHORIZATION shop");
    }

    private static void assertExact(NodeBuilder builder) {
        try (Node node = builder.set("ratelimit.store=postgres").plain()) {
            assertThat(node.served(5, "r", "k")).isEqualTo(3);
            assertThat(node.count("ratelimit.sources", "source", "postgres")).isGreaterThanOrEqualTo(4);
            assertThat(node.warnings()).isEmpty();
        }
    }

    @Test
    void itTakesThePoolsTlsAndLoginButNeitherItsConnectionsNorItsTransaction() throws SQLException {
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(Sql.withoutLogin(postgres.port()));
            pool.setUsername("shop");
            pool.setPassword("p@ss+w/rd");
            pool.addDataSourceProperty("sslmode", "verify-full");
            pool.addDataSourceProperty("sslrootcert", certificate.file().toString());
            pool.setMaximumPoolSize(1);
            try (Connection only = pool.getConnection()) {
                only.setAutoCommit(false);
                only.createStatement().execute("CREATE TABLE orders ()");
                try (Node node = Node.withRules(RULE)
                        .set("ratelimit.store=postgres")
                        .bean("dataSource", DataSource.class, pool)
                        .plain()) {
                    assertThat(Parallel.count(
                                    8,
                                    40,
                                    i -> node.limiter().tryAcquire("r", "k").isAllowed()))
                            .isEqualTo(3);
                    assertThat(node.count("ratelimit.fallbacks")).isZero();
                    assertThat(
                                    postgres.sql()
                                            .number(
                                                    "SELECT count(*) FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) WHERE ssl AND application_name = 'ratelimit'"))
                            .isBetween(1L, 2L);
                    assertThat(postgres.sql().run("SELECT tablename FROM pg_tables WHERE schemaname = 'shop'"))
                            .containsExactlyInAnyOrder("ratelimit_buckets", "ratelimit_nodes", "ratelimit_overrides");
                }
            }
        }
    }

    @Test
    void withoutAPoolItReadsTheApplicationsProperties() {
        assertExact(Node.withRules(RULE)
                .set(
                        "spring.datasource.url=" + Sql.withoutLogin(postgres.port())
                                + "?sslmode=verify-full&sslrootcert=" + certificate.file(),
                        "spring.datasource.username=shop",
                        "spring.datasource.password=p@ss+w/rd"));
        assertExact(Node.withRules(RULE)
                .set(
                        "spring.r2dbc.url=r2dbc:pool:postgresql://shop:p%40ss%2Bw%2Frd@127.0.0.1:" + postgres.port()
                                + "/postgres?sslMode=VERIFY_FULL",
                        "spring.r2dbc.properties.sslRootCert=" + certificate.file()));
    }

    @Test
    void thePoolsInitSqlChoosesTheSchemaAsItDoesForTheApplication() {
        postgres.sql().run("CREATE SCHEMA chosen AUTHORIZATION shop");
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(postgres.sql().url());
            pool.setConnectionInitSql("SET search_path = chosen");
            assertExact(Node.withRules(RULE).bean("dataSource", DataSource.class, pool));
        }
        assertThat(postgres.sql().number("SELECT count(*) FROM chosen.ratelimit_buckets"))
                .isPositive();
    }

    @Test
    void tablesThatThePoolsInitSqlLeadsAwayFromAreNotStartedAfresh() {
        postgres.sql()
                .run(
                        "CREATE USER mover PASSWORD 'moving'; CREATE SCHEMA mover AUTHORIZATION mover; CREATE SCHEMA moved AUTHORIZATION mover");
        try (HikariDataSource pool = new HikariDataSource()) {
            pool.setJdbcUrl(Sql.withoutLogin(postgres.port()));
            pool.setUsername("mover");
            pool.setPassword("moving");
            Supplier<NodeBuilder> application = () -> Node.withRules(RULE)
                    .set("ratelimit.store=postgres", "ratelimit.namespace=mover")
                    .bean("dataSource", DataSource.class, pool);
            assertExact(application.get());
            pool.setConnectionInitSql("SET search_path = moved");
            try (Node node = application.get().plain()) {
                Waits.until("it has tried", node::isDegraded);
                assertThat(node.bean(StoreStatus.class).problem().get())
                        .contains("schema mover", "ratelimit.postgres.schema");
            }
            try (Node node =
                    application.get().set("ratelimit.postgres.schema=mover").plain()) {
                assertThat(node.served(1, "r", "k")).isZero();
            }
        }
    }

    @Test
    void r2dbcVerifiesAgainstTheJvmsTrustStore() throws IOException, GeneralSecurityException {
        NodeBuilder builder = Node.withRules(RULE)
                .set(
                        "ratelimit.store=postgres",
                        "spring.r2dbc.url=r2dbc:postgresql://127.0.0.1:" + postgres.port() + "?sslMode=verify-full",
                        "spring.r2dbc.name=postgres",
                        "spring.r2dbc.username=shop",
                        "spring.r2dbc.password=p@ss+w/rd");
        try (Node node = builder.plain()) {
            Waits.until("it has tried", node::isDegraded);
            assertThat(node.bean(StoreStatus.class).problem().get()).contains("TLS");
        }
        Path store = directory.resolve("trusted.p12");
        try (OutputStream out = Files.newOutputStream(store)) {
            new PemSslStoreBundle(
                            null,
                            PemSslStoreDetails.forCertificate(certificate.file().toString()))
                    .getTrustStore()
                    .store(out, "changeit".toCharArray());
        }
        Properties before = (Properties) System.getProperties().clone();
        System.setProperty("javax.net.ssl.trustStore", store.toString());
        System.setProperty("javax.net.ssl.trustStorePassword", "changeit");
        try {
            assertExact(builder);
        } finally {
            System.setProperties(before);
        }
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "sslmode=disable",
                "sslmode=verify-full&sslrootcert=/no/such/file",
                "sslmode=verify-full&sslrootcert=OTHER"
            })
    void aMistakeInTlsIsNamed(String parameters) throws IOException {
        String url = Sql.withoutLogin(postgres.port()) + "?user=shop&password=p@ss%2Bw/rd&"
                + parameters.replace(
                        "OTHER", Certificate.create(directory, "other").file().toString());
        try (Node node = Node.withRules(RULE)
                .set("ratelimit.store=postgres", "ratelimit.postgres.url=" + url)
                .plain()) {
            Waits.until("it has tried", node::isDegraded);
            assertThat(node.bean(StoreStatus.class).problem().get()).contains("TLS", "sslrootcert");
        }
    }

    @Test
    void nodesThatStartTogetherMakeTheSchemaOnce() {
        for (int round = 0; round < 3; round++) {
            String schema = "Limits-" + round;
            Database database = new Database(
                    () -> Address.ofJdbc(postgres.sql().url(), Map.of()),
                    Schema.of(schema, true),
                    Duration.ofSeconds(20));
            assertThat(Parallel.count(8, 8, i -> {
                        try (PostgresServer server =
                                new PostgresServer(database, DirectStore.serverSettings(), null, new Warnings())) {
                            server.start();
                            server.firstAttempt().join();
                            return !server.isDegraded();
                        }
                    }))
                    .isEqualTo(8);
            assertThat(postgres.sql().number("SELECT count(*) FROM pg_tables WHERE schemaname = '" + schema + "'"))
                    .isEqualTo(3);
        }
        assertThat(postgres.log()).doesNotContain("duplicate key", "deadlock");
    }

    /** All clients share two sessions, so any state in a session would show. */
    @Test
    @Tag("tools")
    void itWorksThroughPgBouncerInTransactionModeAndLeavesNothingInTheSessions() {
        int port = Ports.free();
        try (Unprivileged bouncer = new Unprivileged()) {
            bouncer.write(bouncer.directory().resolve("bouncer.ini"), """
    [databases]
    postgres = host=127.0.0.1 port=%d user=postgres
    [pgbouncer]
    listen_addr = 127.0.0.1
    listen_port = %d
    unix_socket_dir =
    auth_type = any
    pool_mode = transaction
    default_pool_size = 2
    server_round_robin = 1
    """.formatted(postgres.port(), port));
            bouncer.start("process up", "pgbouncer", "bouncer.ini");
            NodeBuilder builder = Node.withRules("r: {limit: 300/day}")
                    .set(
                            "ratelimit.store=postgres",
                            "ratelimit.postgres.schema=pooled",
                            "ratelimit.postgres.url=" + Sql.at(port).url() + "&prepareThreshold=1");
            try (Node one = builder.plain();
                    Node other = builder.plain()) {
                assertThat(Parallel.count(
                                16,
                                1000,
                                i -> (i % 2 == 0 ? one : other)
                                        .limiter()
                                        .tryAcquire("r", "k")
                                        .isAllowed()))
                        .isEqualTo(300);
                one.bean(RateLimitAdmin.class).changeRule("r", Map.of("limit", "7/day"), null, "");
                Waits.until(
                        "the nodes see each other",
                        () -> other.gauge("ratelimit.instances") == 2
                                && other.bean(Rulebook.class).applied().size() == 1);
                assertThat(one.count("ratelimit.fallbacks") + other.count("ratelimit.fallbacks"))
                        .isZero();
                assertThat(
                                Sql.at(port)
                                        .run(
                                                "SELECT name FROM pg_settings WHERE source = 'session' AND name IN ('search_path', 'enable_seqscan', 'lock_timeout', 'statement_timeout') UNION SELECT name FROM pg_prepared_statements"))
                        .isEmpty();
            }
        }
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = ';',
            value = {
                "ratelimit.namespace=none; ratelimit.postgres.url: It is missing",
                "spring.datasource.url=jdbc:h2:mem:shop; 'jdbc:h2...' is not one for PostgreSQL",
                "ratelimit.postgres.url=postgres://shop:secret@127.0.0.1/shop; jdbc:postgresql://HOST",
                "ratelimit.postgres.url=jdbc:postgresql://shop:secret@127.0.0.1/shop; ratelimit.postgres.username",
                "ratelimit.postgres.url=jdbc:postgresql://127.0.0.1:port/shop?password=secret; can't read",
                "ratelimit.postgres.initialize-schema=sometimes; initialize-schema"
            },
            quoteCharacter = '"')
    void aMistakeStopsStartUpAndShowsNoPassword(String property, String message) {
        assertThatThrownBy(() -> Node.withRules(RULE)
                        .set("ratelimit.store=postgres", property)
                        .plain())
                .hasStackTraceContaining(message)
                .satisfies(failure -> assertThat(NestedExceptionUtils.getMostSpecificCause(failure))
                        .hasMessageNotContaining("secret"));
    }
}
