package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Limit;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** One of a customer's billing periods. */
final class Period {
    /** How long after its end a period still takes settlements, and what nodes have served alone. */
    static final long GRACE_MICROS = 3600 * Limit.SECOND_MICROS;

    static final long NOT_FIXED = -1;

    final long startMicros;
    long endMicros;
    long finalAtMicros;
    /** When it was ended early, by a new anchor or a cancellation. An anchor's end lies before that. */
    Moment cut = Moment.NEVER;
    /** Empty unless it comes from format 1. */
    String importedId = "";

    long adjusted;
    /** The use that has been split for good: all of it once the period is final, and before that what has no segment. */
    Figures fixed = new Figures();

    long fixedCreditLeft = NOT_FIXED;
    /** In the order of their starts. */
    List<Segment> segments = new ArrayList<>();

    Period(long startMicros, long endMicros) {
        this.startMicros = startMicros;
        this.endMicros = endMicros;
        this.finalAtMicros = endMicros + GRACE_MICROS;
    }

    void moveEnd(long newEndMicros, long nowMicros) {
        endMicros = newEndMicros;
        finalAtMicros = Math.max(newEndMicros, nowMicros) + GRACE_MICROS;
    }

    /** The first moment whose use is not this period's. */
    Moment close() {
        return cut.equals(Moment.NEVER) ? new Moment(endMicros, 0) : cut;
    }

    void writeTo(DataOutput out, List<Terms> table) throws IOException {
        Fields.write(out, startMicros, endMicros, finalAtMicros, cut.micros(), cut.serial(), adjusted, fixedCreditLeft);
        out.writeUTF(importedId);
        fixed.writeTo(out);
        Fields.writeAll(out, segments, (segment, same) -> segment.writeTo(out, table));
    }

    static Period readFrom(DataInput in, List<Terms> table) throws IOException {
        Period read = new Period(in.readLong(), in.readLong());
        read.finalAtMicros = in.readLong();
        read.cut = Moment.readFrom(in);
        read.adjusted = in.readLong();
        read.fixedCreditLeft = in.readLong();
        read.importedId = in.readUTF();
        read.fixed = Figures.readFrom(in);
        read.segments = Fields.readAll(in, same -> Segment.readFrom(in, table));
        return read;
    }
}
