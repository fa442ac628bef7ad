package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.batch.ServerSettings;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import dev.ratelimit.internal.time.MicroClock;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Queue;
import java.util.UUID;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;

/** Runs commands on the rows of one database. */
public final class PostgresServer extends Server<PostgresLink> implements Backend {
    private static final int MAX_LATE_COMMITS = 100;
    // Enough for the last one to be decided from copies.
    private static final int WARM_UP_PROBES = 6;

    private final Database database;
    private final Executor completer;
    private final Queue<LateCommit> lateCommits = new LinkedBlockingQueue<>(MAX_LATE_COMMITS);
    private final Transactions.Settings transactionSettings;
    // The probe always writes the same row, which is this node's own. While commits hang, a new attempt then stops at
    // that row's lock, and so leaves no further session behind.
    private final String probeCaller = "probe-" + UUID.randomUUID();

    /** {@code applicationClock} is null to use the database's. */
    public PostgresServer(
            Database database, ServerSettings settings, @Nullable MicroClock applicationClock, Warnings warnings) {
        super("PostgreSQL", settings);
        this.database = database;
        this.completer = settings.completer();
        this.transactionSettings = new Transactions.Settings(
                database, applicationClock, MicroClock.monotonic(), warnings, lateCommits::offer);
    }

    Database database() {
        return database;
    }

    Queue<LateCommit> lateCommits() {
        return lateCommits;
    }

    @Override
    protected PostgresLink connect() {
        try {
            Connection connection = database.connect();
            try {
                database.schema().ensure(connection, database);
                Transactions transactions = new Transactions(transactionSettings, connection);
                warmUp(transactions);
                return new PostgresLink(transactionSettings, connection, transactions, completer, this::send);
            } catch (SQLException | RuntimeException e) {
                Database.abort(connection);
                throw e;
            }
        } catch (SQLException e) {
            throw Problems.explain(e);
        }
    }

    /** The probes load classes, so that no request does. The last must be as quick as a request needs. */
    private void warmUp(Transactions transactions) throws SQLException {
        long tookNanos = 0;
        for (int probes = 0; probes < WARM_UP_PROBES; probes++) {
            long startNanos = System.nanoTime();
            if (transactions
                    .run(List.of(probe(Command.Op.ACQUIRE, probeCaller)))
                    .isEmpty()) {
                throw new SQLException("This node's last transaction has not ended", Problems.UNFINISHED);
            }
            tookNanos = System.nanoTime() - startNanos;
        }
        if (tookNanos > database.timeout().toNanos()) {
            throw new StoreUnavailableException(
                    "no answer within " + database.timeout().toMillis() + " ms", null);
        }
    }

    @Override
    protected String probeCaller() {
        return probeCaller;
    }

    @Override
    protected boolean redirect(List<Call> calls, Throwable failure) {
        return false;
    }

    @Override
    public boolean isBusy(Caller caller) {
        return isBusy();
    }
}
