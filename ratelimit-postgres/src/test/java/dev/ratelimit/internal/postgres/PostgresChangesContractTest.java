package dev.ratelimit.internal.postgres;

import dev.ratelimit.contract.SharedChangesContract;
import dev.ratelimit.internal.rule.Warnings;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.testing.DirectPostgres;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;

class PostgresChangesContractTest extends SharedChangesContract {

    private final PostgresServer server = DirectPostgres.connect(null, clock, new Warnings());
    private final Background background = new Background(DirectPostgres.database(null), server);

    @Override
    protected ChangeStore newStore() {
        return new PostgresChanges(background, UUID.randomUUID().toString(), clock);
    }

    @AfterEach
    void disconnect() {
        background.close();
        server.close();
    }
}
