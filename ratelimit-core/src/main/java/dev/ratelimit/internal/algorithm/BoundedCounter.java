package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Increment;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The stored form of a counter that may not pass a ceiling. The twin of {@code counter.lua}.
 *
 * <p>It is the byte 1, and then big-endian numbers of 64 bits. The head has the time until which it runs, a
 * fingerprint, a generation, the ceiling, the units used, and a note that only its owner reads. An entry for each
 * writer follows. That has the sum of the writer's latest run of increments, so that a writer who lost an answer can
 * find out what was added.
 */
@SuppressWarnings("ArrayRecordComponent") // Nobody changes or compares it.
public record BoundedCounter(byte[] bytes) {
    public static final int NOTE_FIELDS = 11;
    public static final int HEAD_BYTES = 1 + Long.BYTES * (5 + NOTE_FIELDS);
    public static final int MAX_ENTRIES = 512;
    /** A writer's reservations lapse this long after its last increment. */
    public static final long RESERVATION_MICROS = 20 * Limit.SECOND_MICROS;
    /** In place of a run's number, it shuts the writer out. */
    public static final long FENCED = -1;

    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    private static final byte VERSION = 1;
    private static final int RUNS_UNTIL = 1;
    private static final int FINGERPRINT = 9;
    private static final int GENERATION = 17;
    private static final int CEILING = 25;
    private static final int USED = 33;
    private static final int NOTE = 41;
    private static final int ENTRY_BYTES = 40;

    public record Entry(long writer, long run, long used, long reserved, long reservedUntilMicros) {
        public long reservedAt(long nowMicros) {
            return nowMicros < reservedUntilMicros ? Math.max(0, reserved) : 0;
        }

        void writeTo(ByteBuffer out) {
            out.putLong(writer).putLong(run).putLong(used).putLong(reserved).putLong(reservedUntilMicros);
        }
    }

    public static BoundedCounter of(
            long runsUntilMicros,
            long fingerprint,
            long generation,
            long ceiling,
            long used,
            long[] note,
            List<Entry> entries) {
        byte[] bytes = new byte[HEAD_BYTES + ENTRY_BYTES * entries.size()];
        ByteBuffer out = ByteBuffer.wrap(bytes).put(VERSION);
        out.putLong(runsUntilMicros)
                .putLong(fingerprint)
                .putLong(generation)
                .putLong(ceiling)
                .putLong(used);
        Arrays.stream(note).forEach(out::putLong);
        entries.forEach(entry -> entry.writeTo(out));
        return new BoundedCounter(bytes);
    }

    private long field(int at) {
        return (long) LONGS.get(bytes, at);
    }

    public boolean isWellFormed() {
        return bytes.length >= HEAD_BYTES && (bytes.length - HEAD_BYTES) % ENTRY_BYTES == 0 && bytes[0] == VERSION;
    }

    public boolean isStopped() {
        return field(RUNS_UNTIL) == 0;
    }

    public long fingerprint() {
        return field(FINGERPRINT);
    }

    public long generation() {
        return field(GENERATION);
    }

    public long ceiling() {
        return field(CEILING);
    }

    public long used() {
        return field(USED);
    }

    public long note(int index) {
        return field(NOTE + Long.BYTES * index);
    }

    public List<Entry> entries() {
        List<Entry> entries = new ArrayList<>();
        for (int at = HEAD_BYTES; at < bytes.length; at += ENTRY_BYTES) {
            entries.add(entryAt(at));
        }
        return entries;
    }

    private Entry entryAt(int at) {
        return new Entry(field(at), field(at + 8), field(at + 16), field(at + 24), field(at + 32));
    }

    public long reservedAt(long nowMicros) {
        long sum = 0;
        for (int at = HEAD_BYTES; at < bytes.length; at += ENTRY_BYTES) {
            sum += entryAt(at).reservedAt(nowMicros);
        }
        return sum;
    }

    /** A counter with nothing left refuses even an amount of zero. */
    public boolean hasRoomFor(long amount, long reserved) {
        return used() + reserved + Math.max(1, amount) <= ceiling();
    }

    private boolean isFull() {
        return bytes.length >= HEAD_BYTES + MAX_ENTRIES * ENTRY_BYTES;
    }

    /** Null if the increment is not for this counter as it is now. */
    @Nullable
    BoundedCounter plus(Increment increment, long nowMicros) {
        if (!isWellFormed()
                || nowMicros >= field(RUNS_UNTIL)
                || (increment.fingerprint() != Increment.ANY && increment.fingerprint() != fingerprint())
                || (increment.generation() != Increment.ANY && increment.generation() != generation())) {
            return null;
        }
        int at = HEAD_BYTES;
        while (at < bytes.length && field(at) != increment.writer()) {
            at += ENTRY_BYTES;
        }
        Entry known = at < bytes.length ? entryAt(at) : null;
        if (known == null ? isFull() : known.run() == FENCED) {
            return null;
        }
        Entry before = known != null && known.run() == increment.run() ? known : new Entry(0, 0, 0, 0, 0);
        byte[] next = Arrays.copyOf(bytes, Math.max(bytes.length, at + ENTRY_BYTES));
        new Entry(
                        increment.writer(),
                        increment.run(),
                        before.used() + increment.used(),
                        before.reserved() + increment.reserved(),
                        nowMicros + RESERVATION_MICROS)
                .writeTo(ByteBuffer.wrap(next)
                        .putLong(USED, used() + increment.used())
                        .position(at));
        return new BoundedCounter(next);
    }

    /** As {@link RecordAccess.Stop}. Null if it stays as it is. */
    @Nullable
    BoundedCounter stopped(long unlessFingerprint, long nowMicros) {
        if (!isWellFormed()
                || isStopped()
                || (nowMicros < field(RUNS_UNTIL) && fingerprint() == unlessFingerprint && !isFull())) {
            return null;
        }
        byte[] next = bytes.clone();
        ByteBuffer.wrap(next).putLong(RUNS_UNTIL, 0);
        return new BoundedCounter(next);
    }
}
