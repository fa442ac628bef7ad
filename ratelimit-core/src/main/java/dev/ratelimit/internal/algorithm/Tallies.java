package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Booking;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a wallet has booked under each writer's latest tally, so that a node whose answers were lost can settle exactly. */
record Tallies(List<Sum> sums) {

    static final Tallies NONE = new Tallies(List.of());
    static final long LIFE_MICROS = Limit.DAY_MICROS;
    private static final int CAPACITY = 256;

    record Sum(long writer, long number, long units, long atMicros) {}

    private @Nullable Sum find(Booking.Tally tally) {
        for (Sum sum : sums) {
            if (sum.writer() == tally.writer()) {
                return sum;
            }
        }
        return null;
    }

    boolean isOver(Booking.Tally tally) {
        Sum known = find(tally);
        return known != null && known.number() > tally.number();
    }

    long unitsUnder(Booking.Tally tally) {
        Sum known = find(tally);
        return known != null && known.number() == tally.number() ? known.units() : tally.answeredUnits();
    }

    Tallies adding(Booking.Tally tally, long units, long now) {
        return tally.writer() == 0
                ? this
                : with(new Sum(tally.writer(), tally.number(), unitsUnder(tally) + units, now));
    }

    /** A node's numbers go up by two, so the one between belongs to no tally. */
    Tallies ending(Booking.Tally tally, long now) {
        return with(new Sum(tally.writer(), tally.number() + 1, 0, now));
    }

    private Tallies with(Sum changed) {
        List<Sum> next = new ArrayList<>(sums);
        next.replaceAll(sum -> sum.writer() == changed.writer() ? changed : sum);
        if (!next.contains(changed)) {
            next.removeIf(sum -> sum.atMicros() + LIFE_MICROS <= changed.atMicros());
            if (next.size() >= CAPACITY) {
                next.remove(Collections.min(next, Comparator.comparingLong(Sum::atMicros)));
            }
            next.add(changed);
        }
        return new Tallies(next);
    }

    void writeTo(LongBuffer fields) {
        sums.forEach(sum ->
                fields.put(sum.writer()).put(sum.number()).put(sum.units()).put(sum.atMicros()));
    }

    static Tallies readFrom(LongBuffer fields, long count) {
        List<Sum> sums = new ArrayList<>();
        for (long i = 0; i < count; i++) {
            sums.add(new Sum(fields.get(), fields.get(), fields.get(), fields.get()));
        }
        return new Tallies(sums);
    }
}
