package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import java.util.List;
import java.util.Map;

/**
 * A transaction that may have committed after its callers stopped waiting.
 *
 * @param serverStartMicros tells the server's run from later ones and from a promoted standby, which may give the id to
 *     another transaction
 */
record LateCommit(long transactionId, long serverStartMicros, Map<Call, List<Reading>> answers) {
    static final String SERVER_START_MICROS = "(extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint";
}
