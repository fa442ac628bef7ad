package dev.ratelimit.internal.postgres;

import dev.ratelimit.contract.ReadingsContract;
import dev.ratelimit.testing.DirectPostgres;

/** PostgreSQL's store runs the Java algorithms, so this shows that a row keeps all of a bucket's state. */
class RowsAgreeWithMemoryTest extends ReadingsContract {
    RowsAgreeWithMemoryTest() {
        super(DirectPostgres.SHARED);
    }
}
