package dev.ratelimit.internal.postgres;

import static java.util.Objects.requireNonNull;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Objects;
import java.util.Properties;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.logging.LogFactory;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.PGConnection;

/**
 * Opens the limiter's own connections. Behind a pooler they keep no state in the session, so each transaction may get
 * another.
 *
 * @param timeout the longest that a request waits
 */
public record Database(Supplier<Address> address, Schema schema, Duration timeout) {
    /** The database's time in microseconds since the epoch. */
    public static final String NOW_MICROS = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint";

    private static final Duration MIN_PATIENCE = Duration.ofSeconds(1);
    private static final int SOCKET_PATIENCES = 5;
    private static final int LOCK_WAIT_PARTS = 4;

    /** Tells it from other databases and schemas, and has no secret. */
    public String name() {
        Address current = address.get();
        return current.url() + " " + schema.quotedName() + " "
                + current.options().get("currentSchema") + " "
                + current.options().get("user") + " " + current.options().get("options") + " "
                + Objects.hashCode(current.initSql());
    }

    /** The longest that a statement may run, and that a transaction may stand idle with its locks. */
    long patienceMillis() {
        return Math.max(MIN_PATIENCE.toMillis(), timeout.toMillis());
    }

    /** Decisions wait for locks for only a part of the timeout, so that the rest is left for the rows that are free. */
    long lockWaitMillis() {
        return Math.max(1, timeout.toMillis() / LOCK_WAIT_PARTS);
    }

    /**
     * Begins a transaction, and gives one row whose first column is {@link #NOW_MICROS}. More statements may follow.
     */
    String begin(long lockWaitMillis) {
        return "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT " + NOW_MICROS + ", " + settings(lockWaitMillis, true)
                + ";";
    }

    /**
     * Gives a direct connection's session what {@link #begin} gives each transaction, so that a decision needs only its
     * own statement. Behind a pooler it does nothing, and gives false.
     */
    boolean configureIfDirect(Connection connection) throws SQLException {
        boolean isDirect = connection.unwrap(PGConnection.class).getPrepareThreshold() > 0;
        if (isDirect) {
            String isolation = "SET default_transaction_isolation = 'read committed';";
            run(connection, isolation + "SELECT " + settings(lockWaitMillis(), false))
                    .close();
        }
        return isDirect;
    }

    private String settings(long lockWaitMillis, boolean isLocal) {
        // A small table would be read whole, since the planner takes each look-up for a read from disk.
        // Forbidding that inflates some costs, which would then have a statement compiled.
        return Stream.of(
                        "'lock_timeout', '" + lockWaitMillis + "'",
                        "'statement_timeout', '" + patienceMillis() + "'",
                        "'idle_in_transaction_session_timeout', '" + patienceMillis() + "'",
                        "'enable_seqscan', 'off'",
                        "'jit', 'off'",
                        "'plan_cache_mode', 'force_generic_plan'")
                .map(setting -> "set_config(" + setting + ", " + isLocal + ")")
                .collect(Collectors.joining(", "));
    }

    Connection connect() throws SQLException {
        Address current = address.get();
        Properties options = Address.properties(current.options());
        options.setProperty("ApplicationName", "ratelimit");
        options.setProperty("prepareThreshold", "0");
        options.setProperty("preferQueryMode", "extended");
        options.setProperty("defaultRowFetchSize", "0");
        options.setProperty("autosave", "never");
        options.setProperty("socketTimeout", Long.toString(SOCKET_PATIENCES * patienceMillis() / 1000));
        if (current.url().contains(",")) {
            options.setProperty("targetServerType", "primary");
            options.setProperty("hostRecheckSeconds", "0");
        }
        Connection connection = requireNonNull(new Driver().connect(current.url(), options));
        try {
            if (current.initSql() != null) {
                String before = schema.holderOfTables(connection);
                try (Statement statement = connection.createStatement()) {
                    statement.execute(current.initSql());
                }
                if (before != null && schema.holderOfTables(connection) == null) {
                    // New tables would start every count and bill afresh.
                    throw new SQLException("They are in the schema " + before, Problems.TABLES_LEFT_BEHIND);
                }
            }
            prepareIfDirect(connection);
            return connection;
        } catch (SQLException e) {
            abort(connection);
            throw e;
        }
    }

    /**
     * Uses prepared statements on a direct connection, since planning each statement anew makes a small batch take half
     * as long again. A pooler would lose the plans, and is recognised by the process id that it makes up.
     */
    private static void prepareIfDirect(Connection connection) throws SQLException {
        PGConnection own = connection.unwrap(PGConnection.class);
        try (PreparedStatement statement = run(connection, "SELECT pg_backend_pid()");
                ResultSet row = statement.getResultSet()) {
            own.setPrepareThreshold(row.next() && row.getInt(1) == own.getBackendPID() ? 1 : 0);
        }
    }

    /** Sends statements in one round trip. Closing the statement closes its results. */
    public static PreparedStatement run(Connection connection, String sql, @Nullable Object... values)
            throws SQLException {
        PreparedStatement statement = connection.prepareStatement(sql);
        for (int i = 0; i < values.length; i++) {
            statement.setObject(i + 1, values[i]);
        }
        statement.execute();
        return statement;
    }

    /** The rows of the next statement that gives any. The first statement's are skipped, as it is a command. */
    public static ResultSet nextRows(PreparedStatement statement) throws SQLException {
        while (!statement.getMoreResults()) {
            if (statement.getUpdateCount() < 0) {
                throw new SQLException("No statement gave rows");
            }
        }
        return statement.getResultSet();
    }

    /** As {@link #nextRows}, at the first row. */
    static ResultSet nextRow(PreparedStatement statement) throws SQLException {
        ResultSet rows = nextRows(statement);
        rows.next();
        return rows;
    }

    /** Closes the socket, also under a thread that waits for a frozen server. */
    static void abort(Connection connection) {
        try {
            connection.abort(Runnable::run);
        } catch (SQLException e) {
            LogFactory.getLog(Database.class).debug("A connection could not be closed", e);
        }
    }
}
