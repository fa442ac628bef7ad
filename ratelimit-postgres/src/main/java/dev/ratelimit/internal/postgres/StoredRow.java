package dev.ratelimit.internal.postgres;

import dev.ratelimit.internal.store.StoredRecord;
import java.util.Arrays;

/** What the table holds under one id, which may be nothing. */
@SuppressWarnings("ArrayRecordComponent") // Nobody changes the bytes, and isSameAs compares them.
record StoredRow(String id, boolean exists, byte[] state, long keepUntilSeconds) {
    static StoredRow missing(String id) {
        return new StoredRow(id, false, StoredRecord.NONE, 0);
    }

    boolean isSameAs(StoredRow other) {
        return exists == other.exists
                && keepUntilSeconds == other.keepUntilSeconds
                && Arrays.equals(state, other.state);
    }
}
