package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Reading;
import java.util.List;
import java.util.Map;

/** A transaction that may have committed after its callers stopped waiting. */
record LateCommit(Receipt receipt, Map<Call, List<Reading>> answers) {}
