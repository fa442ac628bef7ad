package dev.ratelimit.internal.billing;

import dev.ratelimit.internal.rule.Limit;
import java.io.DataInput;
import java.io.IOException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;

/** When something happened, on the store's clock. Of two things in the same microsecond, the later has the higher serial. */
record Moment(long micros, long serial) implements Comparable<Moment> {
    /** In the year 2112, and exact in Lua. Part of the stored format. */
    static final long NEVER_MICROS = 1L << 52;

    static final Moment NEVER = new Moment(NEVER_MICROS, 0);

    static Instant instantOf(long micros) {
        return Instant.EPOCH.plus(micros, ChronoUnit.MICROS);
    }

    static long microsOf(Instant instant) {
        return instant.getEpochSecond() * Limit.SECOND_MICROS + instant.getNano() / 1000;
    }

    @Override
    public int compareTo(Moment other) {
        return micros != other.micros ? Long.compare(micros, other.micros) : Long.compare(serial, other.serial);
    }

    boolean isBefore(Moment other) {
        return compareTo(other) < 0;
    }

    static Moment readFrom(DataInput in) throws IOException {
        return new Moment(in.readLong(), in.readLong());
    }
}
