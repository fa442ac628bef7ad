package dev.ratelimit.testing;

import dev.ratelimit.internal.postgres.Address;
import dev.ratelimit.internal.postgres.Database;
import dev.ratelimit.internal.postgres.PostgresServer;
import dev.ratelimit.internal.postgres.Schema;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A backend on the shared PostgreSQL with no application around it, for tests below the engine. */
public final class DirectPostgres {
    public static final DirectStore SHARED =
            new DirectStore(Verdict.Source.POSTGRES, clock -> connect(null, clock, new Warnings()));

    private DirectPostgres() {}

    public static Database database(@Nullable String schema) {
        return new Database(
                () -> Address.ofJdbc(SharedPostgres.SQL.url(), Map.of()), Schema.of(schema, true), DirectStore.TIMEOUT);
    }

    /** Without a clock, limits run on the server's. */
    public static PostgresServer connect(@Nullable String schema, @Nullable MicroClock clock, Warnings warnings) {
        PostgresServer server = new PostgresServer(database(schema), DirectStore.serverSettings(), clock, warnings);
        server.start();
        server.firstAttempt().join();
        return server;
    }
}
