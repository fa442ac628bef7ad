package dev.ratelimit.internal.postgres;

import dev.ratelimit.contract.CounterContract;
import dev.ratelimit.testing.DirectPostgres;

class PostgresCounterContractTest extends CounterContract {
    PostgresCounterContractTest() {
        super(DirectPostgres.SHARED);
    }
}
