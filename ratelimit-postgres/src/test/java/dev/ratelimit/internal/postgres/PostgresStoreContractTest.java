package dev.ratelimit.internal.postgres;

import dev.ratelimit.contract.StoreContract;
import dev.ratelimit.testing.DirectPostgres;

class PostgresStoreContractTest extends StoreContract {
    PostgresStoreContractTest() {
        super(DirectPostgres.SHARED);
    }
}
