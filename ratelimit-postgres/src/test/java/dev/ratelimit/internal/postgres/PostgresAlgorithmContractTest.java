package dev.ratelimit.internal.postgres;

import dev.ratelimit.contract.AlgorithmContract;
import dev.ratelimit.testing.DirectPostgres;

class PostgresAlgorithmContractTest extends AlgorithmContract {
    PostgresAlgorithmContractTest() {
        super(DirectPostgres.SHARED);
    }
}
