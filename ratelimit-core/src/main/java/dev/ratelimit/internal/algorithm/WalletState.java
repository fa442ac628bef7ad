package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.rule.Limit;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** All that is stored of one customer under a billed rule, as of one instant. Its lists are replaced and never changed. */
public final class WalletState {

    private static final int HEAD_FIELDS = 12;
    private static final int TALLY_FIELDS = 4;
    private static final long[] NOTHING_ADOPTED = new long[4];

    /** One period, as a statement shows it. */
    public record Figures(
            long startMicros,
            long endMicros,
            long allowance,
            long used,
            long creditUsed,
            long overage,
            long creditLeft,
            boolean isFinal) {}

    final long now;
    final Credit credit;
    String name = "";
    Tallies tallies = Tallies.NONE;
    Payments payments = Payments.NONE;
    /** The newest first. */
    List<Spending> periods = List.of();
    /** That of the allowance under which the customer last called. */
    long periodLengthMicros;
    /** Only Redis lists its customers. */
    private long listedUntilMicros;
    /** For each of the two plain buckets that it takes in: the end of its window, and the units that were taken. */
    long[] adopted = NOTHING_ADOPTED;

    WalletState(Credit credit, long now) {
        this.credit = credit;
        this.now = now;
    }

    /** Null if the bytes are no wallet. */
    public static @Nullable WalletState read(byte[] stored, long keepMicros, long now) {
        WalletState state = new WalletState(new Credit(now), now);
        return StoredUsage.read(stored, state::readFrom) ? state.at(now, keepMicros) : null;
    }

    WalletState at(long time, long keepMicros) {
        WalletState next = new WalletState(credit.at(time), time);
        next.name = name;
        next.tallies = tallies;
        next.payments = payments;
        next.periods = periods;
        next.periodLengthMicros = periodLengthMicros;
        next.listedUntilMicros = listedUntilMicros;
        next.adopted = adopted;
        // First, while the grants that have expired since are still there.
        if (!periods.isEmpty() && periods.get(0).endMicros <= time) {
            next.endNewest();
        }
        next.credit.expire(keepMicros);
        while (!next.periods.isEmpty() && next.periods.get(next.periods.size() - 1).endMicros + keepMicros <= time) {
            next.periods = List.copyOf(next.periods.subList(0, next.periods.size() - 1));
        }
        return next;
    }

    private void endNewest() {
        if (!periods.isEmpty() && periods.get(0).isRunning()) {
            Spending ended = periods.get(0).copy();
            ended.creditCarried = credit.leftAfter(ended.endMicros);
            periods = new ArrayList<>(periods);
            periods.set(0, ended);
        }
    }

    /** Stores a period at its place, where it is new or replaces its earlier self. */
    void put(int place, Spending period) {
        boolean isNew = place == periods.size() || periods.get(place).startMicros != period.startMicros;
        if (isNew && place == 0) {
            endNewest();
            payments = payments.since(periods.stream()
                    .takeWhile(earlier -> !earlier.isFinalAt(now))
                    .mapToLong(earlier -> earlier.startMicros)
                    .min()
                    .orElse(period.startMicros));
        }
        if (period.isRunning() && (place > 0 || period.endMicros <= now)) {
            period.creditCarried = credit.leftAfter(period.endMicros);
        }
        if (!isNew && periods.size() == 1) {
            periods = List.of(period.copy());
            return;
        }
        periods = new ArrayList<>(periods);
        if (isNew) {
            periods.add(place, period.copy());
        } else {
            periods.set(place, period.copy());
        }
    }

    long keptUntilMicros(long keepMicros) {
        long lastEnd = Math.max(periods.isEmpty() ? 0 : periods.get(0).endMicros, credit.lastCloseMicros());
        return Math.max(lastEnd + keepMicros, now + Tallies.LIFE_MICROS);
    }

    public String name() {
        return name;
    }

    public long creditLeft() {
        return credit.left();
    }

    /** Whether the customer last called under an allowance of this period. */
    public boolean hasPeriodOf(Limit allowance) {
        return periodLengthMicros == allowance.periodMicros();
    }

    /** The oldest first. */
    public List<Figures> figures() {
        List<Figures> all = new ArrayList<>(periods.size());
        for (Spending period : periods) {
            all.add(new Figures(
                    period.startMicros,
                    period.endMicros,
                    period.allowance,
                    period.used(),
                    period.creditUsed,
                    period.overage,
                    period.isRunning() ? credit.left() : period.creditCarried,
                    period.isFinalAt(now)));
        }
        Collections.reverse(all);
        return all;
    }

    int fieldCount() {
        // A character takes three bytes at most.
        int nameFields = 2 + name.length() * 3 / Long.BYTES;
        return HEAD_FIELDS
                + TALLY_FIELDS * tallies.sums().size()
                + Payments.FIELDS * payments.all().size()
                + Credit.FIELDS * credit.size()
                + Spending.FIELDS * periods.size()
                + nameFields;
    }

    /** What a decision changes comes first, so that Redis can leave the rest as it is. */
    void writeTo(LongBuffer fields) {
        fields.put(tallies.sums().size()).put(periods.size());
        credit.writeCountsTo(fields);
        fields.put(periodLengthMicros)
                .put(listedUntilMicros)
                .put(adopted)
                .put(payments.all().size());
        tallies.writeTo(fields);
        payments.writeTo(fields);
        credit.writeOpenTo(fields);
        periods.forEach(period -> period.writeTo(fields));
        credit.writeClosedTo(fields);
        fields.put(ByteBuffer.wrap(storedName(name)).asLongBuffer());
    }

    /** The number of its bytes, and those bytes filled up with zeros to whole fields. */
    public static byte[] storedName(String name) {
        byte[] text = name.getBytes(StandardCharsets.UTF_8);
        byte[] stored = new byte[Long.BYTES + (text.length + Long.BYTES - 1) / Long.BYTES * Long.BYTES];
        ByteBuffer.wrap(stored).putLong(text.length).put(text);
        return stored;
    }

    void readFrom(LongBuffer fields) {
        long tallyCount = fields.get();
        long periodCount = fields.get();
        long openCount = fields.get();
        long closedCount = fields.get();
        long serial = fields.get();
        periodLengthMicros = fields.get();
        listedUntilMicros = fields.get();
        adopted = NOTHING_ADOPTED.clone();
        fields.get(adopted);
        long paymentCount = fields.get();
        tallies = Tallies.readFrom(fields, tallyCount);
        payments = Payments.readFrom(fields, paymentCount);
        credit.readOpenFrom(fields, openCount, serial);
        periods = new ArrayList<>();
        for (long i = 0; i < periodCount; i++) {
            periods.add(Spending.readFrom(fields));
        }
        credit.readClosedFrom(fields, closedCount);
        int nameBytes = (int) fields.get();
        byte[] text = new byte[fields.remaining() * Long.BYTES];
        ByteBuffer.wrap(text).asLongBuffer().put(fields);
        name = new String(text, 0, nameBytes, StandardCharsets.UTF_8);
    }
}
