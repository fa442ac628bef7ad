package dev.ratelimit.internal.billing;

import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.NavigableMap;
import java.util.TreeMap;

/** How a period's use divides. Only {@link Split} and an import change it. */
final class Figures {
    long allowanceUsed;
    long creditUsed;
    long overage;
    long excess;
    /** Those of the latest use. */
    long allowance;

    String plan = "";
    /** By the day's number since the epoch. */
    NavigableMap<Long, Long> days = new TreeMap<>();

    long used() {
        return allowanceUsed + creditUsed + overage + excess;
    }

    void add(Figures other) {
        allowanceUsed += other.allowanceUsed;
        creditUsed += other.creditUsed;
        overage += other.overage;
        excess += other.excess;
        other.days.forEach((day, units) -> days.merge(day, units, Long::sum));
    }

    Figures copy() {
        Figures copy = new Figures();
        copy.add(this);
        copy.allowance = allowance;
        copy.plan = plan;
        return copy;
    }

    void writeTo(DataOutput out) throws IOException {
        Fields.write(out, allowanceUsed, creditUsed, overage, excess, allowance);
        out.writeUTF(plan);
        Fields.writeMap(out, days);
    }

    static Figures readFrom(DataInput in) throws IOException {
        Figures read = new Figures();
        read.allowanceUsed = in.readLong();
        read.creditUsed = in.readLong();
        read.overage = in.readLong();
        read.excess = in.readLong();
        read.allowance = in.readLong();
        read.plan = in.readUTF();
        read.days = Fields.readMap(in);
        return read;
    }
}
