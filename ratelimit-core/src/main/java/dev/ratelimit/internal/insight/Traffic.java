package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.store.ObservedCaller;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.jspecify.annotations.Nullable;

/**
 * The summary of one rule's traffic in one minute or hour: exact totals, and sketches of its callers. Summaries add up.
 */
final class Traffic {

    static final int MAX_TOP_USAGE = 100;
    private static final int VERSION = 1;

    final long startMillis;
    final Row totals = new Row("", () -> null, "");
    final Sketch byRequests = new Sketch(Row::requests);
    final Sketch byRefusals = new Sketch(row -> row.refused);
    final TopUsage topUsage = new TopUsage();
    // Null while every request has cost one unit.
    private @Nullable Sketch ownByUnits;

    Traffic(long startMillis) {
        this.startMillis = startMillis;
    }

    Sketch byUnits() {
        return ownByUnits == null ? byRequests : ownByUnits;
    }

    private Sketch separateUnits() {
        if (ownByUnits == null) {
            ownByUnits = new Sketch(Row::askedUnits);
            ownByUnits.add(byRequests);
        }
        return ownByUnits;
    }

    /** {@code refusal} is null for a request that was allowed. */
    void count(
            ObservedCaller caller,
            Row.@Nullable Reason refusal,
            long cost,
            double usedShare,
            long nowMillis,
            int capacity) {
        totals.count(refusal == null, cost, nowMillis);
        if (caller.digest().isEmpty()) {
            return;
        }
        if (cost != 1 || ownByUnits != null) {
            separateUnits().rowOf(caller, capacity).count(refusal == null, cost, nowMillis);
        }
        byRequests.rowOf(caller, capacity).count(refusal == null, cost, nowMillis);
        if (refusal != null) {
            noteRefusal(caller, refusal, cost, nowMillis, capacity);
        }
        noteUsage(caller, usedShare, capacity);
    }

    void noteRefusal(ObservedCaller caller, Row.Reason reason, long cost, long nowMillis, int capacity) {
        Row row = byRefusals.rowOf(caller, capacity);
        row.count(false, cost, nowMillis);
        row.add(new Row.Refusals((int) (startMillis / 60_000), reason, 1));
    }

    void noteUsage(ObservedCaller caller, double usedShare, int capacity) {
        topUsage.note(caller.digest(), caller.name(), usedShare, Math.min(MAX_TOP_USAGE, capacity / 2));
    }

    /** Whether a refusal that it has kept was only in shadow. */
    boolean hasShadow() {
        return byRefusals.rows().stream()
                .flatMap(row -> row.refusals.stream())
                .anyMatch(refusals -> refusals.reason() == Row.Reason.SHADOW);
    }

    void amend(ObservedCaller caller, long deltaUnits, long nowMillis, int capacity) {
        totals.units = Row.sum(totals.units, deltaUnits);
        Row row = deltaUnits > 0
                ? separateUnits().rowOf(caller, capacity)
                : separateUnits().find(caller.digest());
        if (row != null) {
            row.units = Math.max(0, Row.sum(row.units, deltaUnits));
            row.firstMillis = Math.min(row.firstMillis, nowMillis);
            row.lastMillis = nowMillis;
        }
    }

    Traffic add(Traffic other) {
        totals.add(other.totals);
        if (ownByUnits != null || other.ownByUnits != null) {
            separateUnits().add(other.byUnits());
        }
        byRequests.add(other.byRequests);
        byRefusals.add(other.byRefusals);
        other.topUsage
                .shares()
                .forEach(share -> topUsage.note(share.digest(), share.name(), share.used(), MAX_TOP_USAGE));
        return this;
    }

    /** Drops the callers that are picked by their digest and name, and tells whether there were any. The totals stay. */
    boolean erase(BiPredicate<String, @Nullable String> isErased) {
        boolean hadAny = topUsage.shares()
                .removeIf(share -> isErased.test(share.digest(), share.name().get()));
        for (Sketch sketch : List.of(byRequests, byRefusals, byUnits())) {
            hadAny |= sketch.rows().removeIf(row -> isErased.test(row.digest, row.name.get()));
        }
        return hadAny;
    }

    /** As {@link #erase}, for a summary in its stored form. Null if it has none of them. */
    static byte @Nullable [] erased(byte[] bytes, BiPredicate<String, @Nullable String> isErased) {
        Traffic traffic = read(bytes);
        return traffic != null && traffic.erase(isErased) ? traffic.bytes() : null;
    }

    Traffic copy() {
        return new Traffic(startMillis).add(this);
    }

    Traffic shrinkTo(int rows) {
        byRequests.shrinkTo(rows);
        byUnits().shrinkTo(rows);
        byRefusals.shrinkTo(rows);
        topUsage.shrinkTo(Math.min(MAX_TOP_USAGE, rows));
        return this;
    }

    /** Part of the stored format. */
    byte[] bytes() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new DeflaterOutputStream(bytes)))) {
            out.writeByte(VERSION);
            out.writeLong(startMillis);
            totals.writeTo(out);
            byRequests.writeTo(out);
            byRefusals.writeTo(out);
            topUsage.writeTo(out);
            out.writeBoolean(ownByUnits != null);
            if (ownByUnits != null) {
                ownByUnits.writeTo(out);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes.toByteArray();
    }

    /** Null if the bytes are no summary. */
    static @Nullable Traffic read(byte[] bytes) {
        try (DataInputStream in = new DataInputStream(
                new BufferedInputStream(new InflaterInputStream(new ByteArrayInputStream(bytes))))) {
            if (in.readByte() != VERSION) {
                return null;
            }
            Traffic traffic = new Traffic(in.readLong());
            traffic.totals.add(Row.readFrom(in));
            traffic.byRequests.readFrom(in);
            traffic.byRefusals.readFrom(in);
            traffic.topUsage.readFrom(in);
            if (in.readBoolean()) {
                traffic.ownByUnits = new Sketch(Row::askedUnits);
                traffic.ownByUnits.readFrom(in);
            }
            return traffic;
        } catch (IOException | IllegalArgumentException e) {
            return null;
        }
    }
}
