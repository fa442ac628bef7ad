package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import dev.ratelimit.testing.DirectLimiter;
import dev.ratelimit.testing.SharedPostgres;
import dev.ratelimit.testing.Sql;
import dev.ratelimit.testing.TestRules;
import dev.ratelimit.testing.Waits;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.postgresql.PGConnection;

/** A node decides from its copies of rows, with the statements of a direct connection and with those for a pooler. */
@ParameterizedClass
@ValueSource(booleans = {true, false})
class StaleCopiesTest {
    private static final Sql SQL = SharedPostgres.SQL;
    private static final long HOUR_MICROS = 3600 * Limit.SECOND_MICROS;
    private static final String RULES = """
            r: {limit: 10/366d}
            two: {limit: [10/366d, 20/365d]}
            banning: {limit: 10/366d, ban: 1h}
            hourly: {limit: 1/h}
            """;

    @Parameter
    private boolean isDirect;

    private final Database database = new Database(
            () -> Address.ofJdbc(SQL.url(), Map.of()),
            Schema.of("s" + UUID.randomUUID().toString().replace("-", ""), true),
            Duration.ofSeconds(20));
    private final String buckets = database.schema().buckets();
    private final List<Node> nodes = new ArrayList<>();

    /** Runs each call as a batch of its own, on the test's thread. */
    private final class Node implements Backend {
        final Connection connection = database.connect();
        final DirectLimiter limiter =
                new DirectLimiter(TestRules.read(RULES, "test", ZoneOffset.UTC), this, Verdict.Source.POSTGRES);
        final Transactions transactions;
        Runnable beforeRoundTrip = () -> {};
        long clockErrorMicros;
        int roundTrips;

        @Nullable
        Command last;

        Node() throws SQLException {
            nodes.add(this);
            database.schema().ensure(connection, database);
            connection.unwrap(PGConnection.class).setPrepareThreshold(isDirect ? 1 : 0);
            Connection watched = (Connection) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {Connection.class}, (proxy, method, arguments) -> {
                        roundTrips++;
                        beforeRoundTrip.run();
                        return method.invoke(connection, arguments);
                    });
            MicroClock intervals = () -> MicroClock.monotonic().nowMicros() + clockErrorMicros;
            transactions = new Transactions(
                    new Transactions.Settings(database, null, intervals, new Warnings(), late -> {}), watched);
        }

        @Override
        public void submit(Call call) {
            roundTrips = 0;
            last = call.command();
            try {
                call.complete(requireNonNull(transactions.run(List.of(call)).get(call)));
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }

        boolean takes(String rule, long cost) {
            return limiter.tryAcquire(rule, "k", cost).isAllowed();
        }

        /** Repeats the last command's steps under another operation. */
        List<Reading> run(Command.Op op) {
            return submit(new Command(op, requireNonNull(last).steps())).join();
        }

        List<Long> remaining() {
            return run(Command.Op.PEEK).stream().map(Reading::remaining).toList();
        }

        /** Charges, and goes on until the node relies on its copies. */
        Node having(String rule, long cost) {
            assertThat(takes(rule, cost)).isTrue();
            for (int i = 0; i < 5; i++) {
                run(Command.Op.PEEK);
            }
            assertThat(roundTrips).isOne();
            return this;
        }
    }

    @AfterEach
    void stop() throws SQLException {
        for (Node node : nodes) {
            node.limiter.close();
            node.connection.close();
        }
    }

    @Test
    void aChargeAndARefusalEachTakeOneRoundTrip() throws SQLException {
        Node node = new Node().having("two", 1);
        assertThat(node.takes("two", 9)).isTrue();
        assertThat(node.roundTrips).isOne();
        String versions = "SELECT xmin || ' ' || xmax FROM " + buckets + " ORDER BY id";
        List<String> before = SQL.run(versions);

        assertThat(node.takes("two", 1)).isFalse();
        assertThat(node.roundTrips).isOne();
        assertThat(SQL.run(versions)).as("a refusal locks and writes nothing").isEqualTo(before);
    }

    @Test
    void whatAnotherNodeHasTakenIsNotGivenAgain() throws SQLException {
        Node node = new Node().having("r", 1);
        new Node().having("r", 8);
        assertThat(node.takes("r", 2)).isFalse();
        assertThat(node.remaining()).containsExactly(1L);
    }

    @Test
    void aPeekSeesAnotherNodesCharge() throws SQLException {
        Node node = new Node().having("r", 1);
        new Node().having("r", 3);
        assertThat(node.remaining()).containsExactly(6L);
    }

    @Test
    void aResetOnAnotherNodeEndsTheRefusals() throws SQLException {
        Node other = new Node().having("r", 1);
        Node node = new Node().having("r", 9);
        other.run(Command.Op.CLEAR);
        assertThat(node.takes("r", 10)).isTrue();
    }

    @ParameterizedTest
    @ValueSource(longs = {1, 10})
    void aSweptRowStartsAfresh(long used) throws SQLException {
        Node node = new Node().having("r", used);
        SQL.run("DELETE FROM " + buckets + " WHERE id NOT LIKE 'receipt%'");
        assertThat(node.takes("r", 1)).isTrue();
        assertThat(node.remaining()).containsExactly(9L);
    }

    @Test
    void aBanIsSeenWhereThereWasNoRow() throws SQLException {
        Node node = new Node().having("banning", 5);
        assertThat(new Node().takes("banning", 6)).isFalse();
        assertThat(node.takes("banning", 1)).isFalse();
    }

    @ParameterizedTest
    @ValueSource(strings = {"min", "max"})
    void oneStaleRowKeepsAllFromBeingWritten(String which) throws SQLException {
        Node node = new Node().having("two", 1);
        SQL.run("UPDATE " + buckets + " SET keep_until_seconds = keep_until_seconds + 1 WHERE id = (SELECT " + which
                + "(id) FROM " + buckets + " WHERE id NOT LIKE 'receipt%')");
        assertThat(node.takes("two", 1)).isTrue();
        assertThat(node.roundTrips).isEqualTo(3);
        assertThat(node.remaining()).containsExactlyInAnyOrder(8L, 18L);
    }

    /** A node of any release may hold the row between its read and its commit. */
    @Test
    void aChangeThatCommitsWhileTheStatementWaitsIsSeen() throws Exception {
        Node node = new Node().having("r", 1);
        String ofBucket = " WHERE id NOT LIKE 'receipt%'";
        try (Connection holder = SQL.open()) {
            // The ninth byte is the lowest of the units used.
            holder.createStatement()
                    .execute("BEGIN; UPDATE " + buckets + " SET state = set_byte(state, 8, 10)" + ofBucket);
            int pid = node.connection.unwrap(PGConnection.class).getBackendPID();
            CompletableFuture<Boolean> served = CompletableFuture.supplyAsync(() -> node.takes("r", 1));
            Waits.until("it waits", () -> SQL.number("SELECT cardinality(pg_blocking_pids(" + pid + "))") == 1);
            holder.createStatement().execute("COMMIT");
            assertThat(served.join()).isFalse();
        }
    }

    @Test
    void aRecordIsNotReplacedOnTheStrengthOfAStaleCopy() throws SQLException {
        Node node = new Node();
        assertThat(replaces(node, new byte[0], new byte[] {1})).isTrue();
        for (byte version = 1; version < 6; version++) {
            assertThat(replaces(node, new byte[] {version}, new byte[] {(byte) (version + 1)}))
                    .isTrue();
        }
        assertThat(node.roundTrips).isOne();
        assertThat(replaces(new Node(), new byte[] {6}, new byte[] {7})).isTrue();
        assertThat(replaces(node, new byte[] {6}, new byte[] {8})).isFalse();
    }

    private static boolean replaces(Node node, byte[] expected, byte[] record) {
        RecordAccess.Write write =
                new RecordAccess.Write(expected, StoredRecord.NONE, record, StoredRecord.NONE, HOUR_MICROS);
        return node.submit(new RecordAccess("record", null, write).command("k"))
                        .join()
                        .get(0)
                        .fit()
                == Reading.Fit.NOW;
    }

    /** The small errors are less than the age at which the database's clock is read again anyway. */
    @ParameterizedTest
    @ValueSource(longs = {-7200, -8, 8, 7200})
    void aNodeWhoseClockJumpsStillDecidesOnTheDatabasesTime(long seconds) throws SQLException {
        Node node = new Node().having("hourly", 1);
        node.clockErrorMicros = seconds * Limit.SECOND_MICROS;
        assertThat(node.takes("hourly", 1)).isFalse();
        assertThat(node.roundTrips).isGreaterThan(1);

        node.having("r", 1).clockErrorMicros *= 2;
        // A full bucket is whole at the time of its reading.
        long earliest = SQL.number("SELECT " + Database.NOW_MICROS);
        assertThat(node.run(Command.Op.CLEAR).get(0).resetAtMicros())
                .isBetween(earliest, SQL.number("SELECT " + Database.NOW_MICROS));
    }

    @Test
    void nodesThatTakeTurnsOnARowStopWastingRoundTrips() throws SQLException {
        List<Node> both = List.of(new Node().having("r", 1), new Node().having("r", 1));
        List<Integer> roundTrips = new ArrayList<>();
        for (int turn = 0; turn < 8; turn++) {
            assertThat(both.get(turn % 2).takes("r", 1)).isTrue();
            roundTrips.add(both.get(turn % 2).roundTrips);
        }
        assertThat(roundTrips).containsExactly(3, 3, 2, 2, 2, 2, 2, 2);
    }

    @Test
    void aStatementThatArrivesAfterItWasFoundNotToHaveLandedWritesNothing() throws SQLException {
        Node node = new Node().having("r", 1);
        Node other = new Node().having("r", 1);
        node.having("r", 1).beforeRoundTrip = () -> {
            if (node.roundTrips == 1) {
                assertThat(hasLanded(
                                requireNonNull(node.transactions.unanswered()).receipt(), other))
                        .isFalse();
            }
        };
        assertThat(node.takes("r", 1)).isTrue();
        assertThat(node.roundTrips).as("it missed, and ran again").isEqualTo(3);
        assertThat(other.remaining()).containsExactly(6L);
    }

    private boolean hasLanded(Receipt receipt, Node asking) {
        try {
            return receipt.hasLanded(database, asking.connection);
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }
}
