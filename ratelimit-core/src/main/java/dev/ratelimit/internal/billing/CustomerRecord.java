package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import java.io.DataInput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The facts that a ledger keeps of one customer. Each reader has a copy of its own. {@link RecordEditor} changes it. */
final class CustomerRecord {
    private static final int VERSION = 2;
    /** The frame, the version and the revision. Two records that begin alike are the same. */
    static final int START_BYTES = Fields.FRAME_BYTES + 1 + Long.BYTES;

    /** The sum that a counter kept of one writer's run in one segment. */
    record RunSum(long segment, BoundedCounter.Entry entry) {}

    /**
     * How far one journal file has been booked, or that an import has been made.
     *
     * @param segments where the calls went that were served alone, by the position from which on they did. A refund goes there too.
     */
    record Mark(long position, long atMicros, NavigableMap<Long, Long> segments) {}

    final String name;
    long revision;
    long lastSerial;
    long updatedAtMicros;
    long listedUntilMicros;
    /** The last known ones. Null until the customer's first call. */
    @Nullable
    Terms terms;

    long termsSinceMicros;
    /** Whether the anchor is only the end of an imported period. */
    boolean isAnchorGuessed;
    /** Empty unless the customer comes from format 1, whose statement ids then go on. */
    String importedOwner = "";
    /** The periods that are final, the oldest first. */
    List<Period> history = new ArrayList<>();

    List<Period> open = new ArrayList<>();
    List<Credit> grants = new ArrayList<>();
    /** The oldest first. */
    List<RunSum> runs = new ArrayList<>();
    /** By the journal file, or the imported wallet. */
    Map<Long, Mark> marks = new TreeMap<>();
    /** When each correction was made, by the number of its id. */
    Map<Long, Long> adjustments = new TreeMap<>();

    /** What each revocation took back, by the number of its grant. It is stored last, and only if there is any. */
    Map<Long, Long> revocations = new TreeMap<>();

    CustomerRecord(String name) {
        this.name = name;
    }

    boolean isEmpty() {
        return history.isEmpty() && open.isEmpty() && grants.isEmpty() && marks.isEmpty();
    }

    byte[] bytes() {
        List<Terms> table = Stream.concat(
                        Stream.ofNullable(terms),
                        open.stream()
                                .flatMap(period -> period.segments.stream())
                                .map(segment -> segment.terms))
                .distinct()
                .toList();
        return Fields.framed(VERSION, this, (record, out) -> {
            out.writeLong(revision);
            out.writeUTF(name);
            Fields.write(out, lastSerial, updatedAtMicros, listedUntilMicros, termsSinceMicros);
            out.writeBoolean(isAnchorGuessed);
            out.writeUTF(importedOwner);
            Fields.writeAll(out, table, Terms::writeTo);
            Fields.writeAll(out, history, (period, same) -> period.writeTo(out, table));
            Fields.writeAll(out, open, (period, same) -> period.writeTo(out, table));
            Fields.writeAll(out, grants, Credit::writeTo);
            Fields.writeAll(out, runs, (sum, same) -> {
                BoundedCounter.Entry entry = sum.entry();
                Fields.write(
                        out,
                        sum.segment(),
                        entry.writer(),
                        entry.run(),
                        entry.used(),
                        entry.reserved(),
                        entry.reservedUntilMicros());
            });
            Fields.writeAll(out, marks.entrySet(), (mark, same) -> {
                Fields.write(
                        out,
                        mark.getKey(),
                        mark.getValue().position(),
                        mark.getValue().atMicros());
                Fields.writeMap(out, mark.getValue().segments());
            });
            Fields.writeMap(out, adjustments);
            if (!revocations.isEmpty()) {
                Fields.writeMap(out, revocations);
            }
        });
    }

    /** Null if the bytes are no record. */
    static @Nullable CustomerRecord read(byte[] bytes) {
        return Fields.lengthAt(bytes, 0) == bytes.length
                ? Fields.unframed(VERSION, bytes, 0, CustomerRecord::readFrom)
                : null;
    }

    private static CustomerRecord readFrom(DataInput in) throws IOException {
        long revision = in.readLong();
        CustomerRecord read = new CustomerRecord(in.readUTF());
        read.revision = revision;
        read.lastSerial = in.readLong();
        read.updatedAtMicros = in.readLong();
        read.listedUntilMicros = in.readLong();
        read.termsSinceMicros = in.readLong();
        read.isAnchorGuessed = in.readBoolean();
        read.importedOwner = in.readUTF();
        List<Terms> table = Fields.readAll(in, Terms::readFrom);
        read.terms = table.isEmpty() ? null : table.get(0);
        read.history = Fields.readAll(in, same -> Period.readFrom(in, table));
        read.open = Fields.readAll(in, same -> Period.readFrom(in, table));
        read.grants = Fields.readAll(in, Credit::readFrom);
        read.runs = Fields.readAll(
                in,
                same -> new RunSum(
                        in.readLong(),
                        new BoundedCounter.Entry(
                                in.readLong(), in.readLong(), in.readLong(), in.readLong(), in.readLong())));
        for (int left = in.readInt(); left > 0; left--) {
            read.marks.put(in.readLong(), new Mark(in.readLong(), in.readLong(), Fields.readMap(in)));
        }
        read.adjustments = Fields.readMap(in);
        if (Fields.hasMore(in)) {
            read.revocations = Fields.readMap(in);
        }
        return read;
    }
}
