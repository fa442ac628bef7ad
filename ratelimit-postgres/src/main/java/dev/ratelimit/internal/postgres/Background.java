package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The second connection, for the work that no request waits on. It is opened again after any failure. */
public final class Background implements Service {
    @FunctionalInterface
    public interface Work<T> {
        T on(Connection connection) throws SQLException;
    }

    private final Database database;
    private final PostgresServer server;
    private volatile @Nullable Connection connection;
    private volatile boolean closed;

    public Background(Database database, PostgresServer server) {
        this.database = database;
        this.server = server;
    }

    public Schema schema() {
        return database.schema();
    }

    /** As {@link Database#begin}. */
    public String begin() {
        return database.begin(0);
    }

    /** The work ends its own transaction. */
    public <T> T run(Work<T> work) {
        if (closed || server.isDegraded() || !server.firstAttempt().isDone()) {
            throw new StoreUnavailableException("PostgreSQL is unavailable", null);
        }
        synchronized (this) {
            try {
                Connection open = connection;
                // The work may commit in its first round trip, so it can't be tried again if the connection was dead.
                if (open == null || !open.isValid((int) (database.patienceMillis() / 1000))) {
                    disconnect();
                    open = database.connect();
                    connection = open;
                    database.schema().ensure(open, database);
                }
                return work.on(open);
            } catch (SQLException e) {
                disconnect();
                server.probeSoon();
                throw Problems.explain(e);
            } finally {
                if (closed) {
                    disconnect();
                }
            }
        }
    }

    /** Makes a feature's own table from its file, as {@link Schema#ensure} does the others. */
    public void ensure(Connection open, String table, String file) throws SQLException {
        database.schema().ensure(open, database, List.of(table), file);
    }

    private void disconnect() {
        Connection open = connection;
        connection = null;
        if (open != null) {
            Database.abort(open);
        }
    }

    @Override
    public void close() {
        closed = true;
        disconnect();
    }
}
