package dev.ratelimit.internal.billing;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Comparator;

/**
 * One grant in a customer's record.
 *
 * @param id empty for one from format 1, which stored only the number
 * @param left after the use that has been split for good. The segments' use comes off that when they are split.
 * @param spentAtMicros when nothing was left of it
 */
record Credit(
        String id,
        long number,
        long units,
        long left,
        Moment granted,
        long expiresAtMicros,
        Moment revoked,
        long spentAtMicros) {
    static final Comparator<Credit> SPENDING_ORDER =
            Comparator.comparingLong(Credit::expiresAtMicros).thenComparing(Credit::granted);

    static Credit of(String id, long units, Moment granted, long expiresAtMicros) {
        return new Credit(id, Names.numberOf(id), units, units, granted, expiresAtMicros, Moment.NEVER, 0);
    }

    String shownId() {
        return id.isEmpty() ? "imported-" + number : id;
    }

    boolean isNamed(String name, long numberOfName) {
        return shownId().equals(name) || (id.isEmpty() && number == numberOfName);
    }

    boolean isValidAt(Moment moment) {
        return granted.isBefore(moment) && moment.micros() < expiresAtMicros && moment.isBefore(revoked);
    }

    /** From when nothing more can be spent of it. */
    long closesAtMicros() {
        return Math.min(left == 0 ? spentAtMicros : Moment.NEVER_MICROS, Math.min(expiresAtMicros, revoked.micros()));
    }

    Credit leaving(long newLeft, long atMicros) {
        return new Credit(id, number, units, newLeft, granted, expiresAtMicros, revoked, atMicros);
    }

    Credit plus(long more) {
        return new Credit(id, number, units + more, left + more, granted, expiresAtMicros, revoked, spentAtMicros);
    }

    Credit revokedAt(Moment moment) {
        return new Credit(id, number, units, left, granted, expiresAtMicros, moment, spentAtMicros);
    }

    void writeTo(DataOutput out) throws IOException {
        out.writeUTF(id);
        Fields.write(
                out,
                number,
                units,
                left,
                granted.micros(),
                granted.serial(),
                expiresAtMicros,
                revoked.micros(),
                revoked.serial(),
                spentAtMicros);
    }

    static Credit readFrom(DataInput in) throws IOException {
        return new Credit(
                in.readUTF(),
                in.readLong(),
                in.readLong(),
                in.readLong(),
                Moment.readFrom(in),
                in.readLong(),
                Moment.readFrom(in),
                in.readLong());
    }
}
