package dev.ratelimit.internal.billing;

import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A customer as format 1 stored them.
 *
 * @param name empty if they had only grants
 * @param periodMicros that of the allowance under which they last called
 * @param periods the oldest first
 */
record Wallet(String name, long periodMicros, List<Spending> periods, List<Credit> grants) {
    private static final long RUNNING = -1;

    /** {@code creditLeft} is {@link #RUNNING} unless the wallet was written after the period's end. */
    record Spending(
            long startMicros,
            long endMicros,
            long allowance,
            long allowanceUsed,
            long creditUsed,
            long overage,
            long creditLeft) {}

    /** The byte 1, and then big-endian numbers of 64 bits. Null if the bytes are no wallet. */
    static @Nullable Wallet read(byte[] stored) {
        if (stored.length % Long.BYTES != 1 || stored[0] != 1) {
            return null;
        }
        try {
            ByteBuffer in = ByteBuffer.wrap(stored).position(1);
            long[] head = new long[12];
            Arrays.setAll(head, i -> in.getLong());
            // Sums of runs and the order of payments served only calls that have long ended.
            in.position(Math.toIntExact(in.position() + Long.BYTES * (4 * head[0] + 3 * head[11])));
            List<Credit> grants = new ArrayList<>();
            readGrants(in, head[2], grants);
            List<Spending> periods = new ArrayList<>();
            for (long i = 0; i < head[1]; i++) {
                periods.add(
                        0,
                        new Spending(
                                in.getLong(),
                                in.getLong(),
                                in.getLong(),
                                in.getLong(),
                                in.getLong(),
                                in.getLong(),
                                in.getLong()));
            }
            readGrants(in, head[3], grants);
            int nameBytes = Math.toIntExact(in.getLong());
            return new Wallet(
                    new String(stored, in.position(), nameBytes, StandardCharsets.UTF_8), head[5], periods, grants);
        } catch (BufferUnderflowException
                | IndexOutOfBoundsException
                | IllegalArgumentException
                | ArithmeticException e) {
            return null;
        }
    }

    private static void readGrants(ByteBuffer in, long count, List<Credit> grants) {
        for (long i = 0; i < count; i++) {
            long number = in.getLong();
            long expiresAtMicros = in.getLong();
            Moment granted = new Moment(0, in.getLong());
            long units = in.getLong();
            long left = in.getLong();
            long closedAtMicros = in.getLong();
            // A revoked one has the expiry zero.
            grants.add(
                    expiresAtMicros == 0
                            ? new Credit(
                                    "",
                                    number,
                                    units,
                                    0,
                                    granted,
                                    Moment.NEVER_MICROS,
                                    new Moment(closedAtMicros, 0),
                                    closedAtMicros)
                            : new Credit(
                                    "", number, units, left, granted, expiresAtMicros, Moment.NEVER, closedAtMicros));
        }
    }

    /** What the period's statement showed, or {@link Period#NOT_FIXED} while it runs. */
    long creditLeftAfter(Spending period, long nowMicros) {
        if (period.creditLeft() != RUNNING) {
            return period.creditLeft();
        }
        return period.endMicros() > nowMicros
                ? Period.NOT_FIXED
                : Split.creditAt(new Moment(period.endMicros(), 0), grants);
    }
}
