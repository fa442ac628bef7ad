package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.caller.Reveal;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a {@link Sketch} has seen of one caller since it took them in. */
public final class Row {

    /** The share of all callers who stay in a sketch with less than its threshold. */
    static final double FAVOURED_SHARE = 0.25;

    private static final long MAX_UNITS = 1L << 61;
    private static final int MAX_REFUSALS = 64;

    /** The minute counts from the epoch. */
    public record Refusals(int minute, Reason reason, long count) {}

    /** Stored by name. */
    public enum Reason {
        LIMIT,
        BANNED,
        BLOCKED,
        NEVER_FITS,
        MISSING_KEY,
        OVERLOADED,
        UNAVAILABLE,
        SHADOW
    }

    final String digest;
    /**
     * What their count is multiplied by when the sketch decides whom to keep. It follows from the digest, so all nodes
     * agree.
     */
    final double favour;

    Supplier<@Nullable String> name;
    String plan;
    long allowed;
    long refused;
    long units;
    long refusedUnits;
    /** When they were first and last seen, in milliseconds since the epoch. */
    long firstMillis = Long.MAX_VALUE;

    long lastMillis;
    /** The sketch's threshold when it took them in. Divided by their favour, it bounds what was missed. */
    double slack;
    /** The latest last. Only a sketch of refusals has them. */
    List<Refusals> refusals = List.of();

    Row(String digest, Supplier<@Nullable String> name, String plan) {
        this.digest = digest;
        this.favour = favourOf(digest);
        this.name = name;
        this.plan = plan;
    }

    /** The hash of a string is specified. Part of the stored format. */
    static double favourOf(String digest) {
        double uniform = (double) (((digest.hashCode() * 0x9E3779B97F4A7C15L) >>> 32) + 1) / (1L << 32);
        return Math.max(1, FAVOURED_SHARE / uniform);
    }

    static long sum(long some, long more) {
        return Math.min(MAX_UNITS, some + more);
    }

    long requests() {
        return allowed + refused;
    }

    long askedUnits() {
        return units + refusedUnits;
    }

    void count(boolean isAllowed, long cost, long nowMillis) {
        if (isAllowed) {
            allowed++;
            units = sum(units, cost);
        } else {
            refused++;
            refusedUnits = sum(refusedUnits, cost);
        }
        firstMillis = Math.min(firstMillis, nowMillis);
        lastMillis = nowMillis;
    }

    void add(Refusals more) {
        List<Refusals> all = new ArrayList<>(refusals);
        long earlier = 0;
        for (int i = all.size() - 1; i >= 0 && earlier == 0; i--) {
            earlier = all.get(i).minute() == more.minute() && all.get(i).reason() == more.reason()
                    ? all.remove(i).count()
                    : 0;
        }
        all.add(new Refusals(more.minute(), more.reason(), earlier + more.count()));
        refusals = all.size() > MAX_REFUSALS ? List.copyOf(all.subList(1, all.size())) : all;
    }

    void add(Row other) {
        allowed += other.allowed;
        refused += other.refused;
        units = sum(units, other.units);
        refusedUnits = sum(refusedUnits, other.refusedUnits);
        plan = other.lastMillis >= lastMillis ? other.plan : plan;
        firstMillis = Math.min(firstMillis, other.firstMillis);
        lastMillis = Math.max(lastMillis, other.lastMillis);
        slack += other.slack;
        other.refusals.forEach(this::add);
    }

    void writeTo(DataOutput out) throws IOException {
        out.writeUTF(digest);
        out.writeUTF(Objects.requireNonNullElse(name.get(), ""));
        out.writeUTF(plan);
        for (long number : new long[] {allowed, refused, units, refusedUnits, firstMillis, lastMillis}) {
            out.writeLong(number);
        }
        out.writeDouble(slack);
        out.writeByte(refusals.size());
        for (Refusals each : refusals) {
            out.writeInt(each.minute());
            out.writeUTF(each.reason().name());
            out.writeLong(each.count());
        }
    }

    static Row readFrom(DataInput in) throws IOException {
        String digest = in.readUTF();
        String name = in.readUTF();
        Row row = new Row(digest, () -> name, in.readUTF());
        row.allowed = in.readLong();
        row.refused = in.readLong();
        row.units = in.readLong();
        row.refusedUnits = in.readLong();
        row.firstMillis = in.readLong();
        row.lastMillis = in.readLong();
        row.slack = in.readDouble();
        for (int left = in.readByte(); left > 0; left--) {
            row.add(new Refusals(in.readInt(), Reason.valueOf(in.readUTF()), in.readLong()));
        }
        return row;
    }

    String caller() {
        return Reveal.spell(name.get(), digest);
    }
}
