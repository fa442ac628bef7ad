package dev.ratelimit.internal.billing;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.List;

/** A stretch of a period in which nothing changed but the use. Its id is the serial of its start. */
final class Segment {
    final Moment start;
    final long epochDay;
    final Terms terms;
    /** Below zero, it takes back the latest use before it. */
    long used;

    Segment(Moment start, long epochDay, Terms terms, long used) {
        this.start = start;
        this.epochDay = epochDay;
        this.terms = terms;
        this.used = used;
    }

    long id() {
        return start.serial();
    }

    void writeTo(DataOutput out, List<Terms> table) throws IOException {
        Fields.write(out, start.micros(), start.serial(), used);
        out.writeInt((int) epochDay);
        out.writeShort(table.indexOf(terms));
    }

    static Segment readFrom(DataInput in, List<Terms> table) throws IOException {
        Moment start = Moment.readFrom(in);
        long used = in.readLong();
        return new Segment(start, in.readInt(), table.get(in.readShort()), used);
    }
}
