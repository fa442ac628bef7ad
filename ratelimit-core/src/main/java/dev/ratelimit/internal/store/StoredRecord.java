package dev.ratelimit.internal.store;

import static java.util.Objects.requireNonNull;

/**
 * A backend's answer to an {@link Increment} or a {@link RecordAccess}. Empty bytes stand for a value that is missing
 * or was not read.
 *
 * @param reserved after an increment, the sum of the counter's live reservations
 * @param counter after an increment, only its head is sure to be there
 */
@SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares them.
public record StoredRecord(long nowMicros, long reserved, byte[] counter, byte[] record) implements Reading.Detail {
    @SuppressWarnings("MutablePublicArray") // It is empty.
    public static final byte[] NONE = {};

    public static StoredRecord in(Reading reading) {
        return (StoredRecord) requireNonNull(reading.detail());
    }

    public Reading asReading(Reading.Fit fit) {
        return new Reading(fit, 0, 0, 0, 0, 0, 0, 0, this);
    }
}
