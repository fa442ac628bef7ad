package dev.ratelimit.internal.billing;

import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A fact that the store has yet to hear of.
 *
 * @param source the file that it was first written to. With {@code position}, it keeps the entry from being booked twice.
 */
record JournalEntry(long source, long position, String customer, Fact fact) {
    /** In place of a segment, for a call that no counter admitted. */
    static final long SERVED_ALONE = 0;

    private static final int VERSION = 1;

    sealed interface Fact {}

    record Place(long source, long position) {}

    /**
     * Units that a call used, or with a negative number gave back.
     *
     * @param admittedMicros on the store's clock if {@code isStoreTime}, and otherwise on the node's
     * @param first the same call's first entry, if it was served alone and this is a later one
     */
    record Use(
            long segment,
            @Nullable Place first,
            long admittedMicros,
            boolean isStoreTime,
            StatedTerms terms,
            long units)
            implements Fact {}

    /**
     * An answer was lost in this run, so its counter may have added more than the node knows.
     *
     * @param answered the run's sum in each segment since {@code fromSegment}, as far as it was answered
     */
    record Correction(long writer, long run, long fromSegment, Map<Long, Long> answered) implements Fact {}

    byte[] bytes() {
        return Fields.framed(VERSION, this, (entry, out) -> {
            Fields.write(out, source, position);
            out.writeUTF(customer);
            out.writeBoolean(fact instanceof Use);
            if (fact instanceof Use use) {
                out.writeLong(use.segment());
                out.writeBoolean(use.first() != null);
                if (use.first() != null) {
                    Fields.write(out, use.first().source(), use.first().position());
                }
                out.writeLong(use.admittedMicros());
                out.writeBoolean(use.isStoreTime());
                use.terms().writeTo(out);
                out.writeLong(use.units());
            } else if (fact instanceof Correction correction) {
                Fields.write(out, correction.writer(), correction.run(), correction.fromSegment());
                Fields.writeMap(out, correction.answered());
            }
        });
    }

    static @Nullable JournalEntry read(byte[] bytes, int from) {
        return Fields.unframed(
                VERSION,
                bytes,
                from,
                in -> new JournalEntry(
                        in.readLong(),
                        in.readLong(),
                        in.readUTF(),
                        in.readBoolean()
                                ? new Use(
                                        in.readLong(),
                                        in.readBoolean() ? new Place(in.readLong(), in.readLong()) : null,
                                        in.readLong(),
                                        in.readBoolean(),
                                        StatedTerms.readFrom(in),
                                        in.readLong())
                                : new Correction(in.readLong(), in.readLong(), in.readLong(), Fields.readMap(in))));
    }
}
