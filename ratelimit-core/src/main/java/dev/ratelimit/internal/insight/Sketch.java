package dev.ratelimit.internal.insight;

import dev.ratelimit.internal.store.ObservedCaller;
import java.io.DataInput;
import java.io.DataOutput;
import java.io.IOException;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * Counts some callers out of any number, in bounded room. It keeps the heavy ones, and a sample by hash of the others.
 *
 * <p>Every caller is taken in. When it is full, it raises its threshold until half are left, as the Space-Saving
 * algorithm does. But each caller's count is first multiplied by their {@link Row#favour}, which is 1 for most and
 * large for a few. So a caller who is not here has a count of at most the threshold over their favour, and any other
 * has been counted to within that.
 *
 * <p>With a threshold of 100, all who have more than 100 are here. Of those with 10, the ones with a favour above 10
 * are here too. That is one in 40, so each of them stands for 40. Since all nodes favour the same callers, sketches add
 * up to a sketch.
 */
final class Sketch {

    private static final int QUANTILE_SAMPLES = 256;

    private final ToLongFunction<Row> measure;
    private final Map<String, Row> rows = new HashMap<>();
    private double threshold;

    Sketch(ToLongFunction<Row> measure) {
        this.measure = measure;
    }

    Collection<Row> rows() {
        return rows.values();
    }

    @Nullable
    Row find(String digest) {
        return rows.get(digest);
    }

    double threshold() {
        return threshold;
    }

    /** The most by which this caller's count falls short. */
    long errorOf(String digest) {
        Row row = rows.get(digest);
        // The margin keeps a whole number from being rounded down.
        return (long) ((row == null ? threshold : row.slack) / Row.favourOf(digest) + 1e-6);
    }

    Row rowOf(ObservedCaller caller, int capacity) {
        Row row = rows.get(caller.digest());
        if (row == null) {
            if (rows.size() >= capacity) {
                thin(capacity / 2);
            }
            row = new Row(caller.digest(), caller.name(), caller.plan());
            row.slack = threshold;
            rows.put(row.digest, row);
        }
        row.plan = caller.plan();
        return row;
    }

    private double priorityOf(Row row) {
        return (double) measure.applyAsLong(row) * row.favour + row.slack;
    }

    /**
     * Drops rows until about {@code wanted} are left. The cut-off is estimated from a sample, since decisions wait
     * meanwhile.
     */
    private void thin(int wanted) {
        double[] sample = new double[Math.min(rows.size(), QUANTILE_SAMPLES)];
        Iterator<Row> all = rows.values().iterator();
        // The map's order is that of the hashes' low bits, which say nothing of a favour.
        Arrays.setAll(sample, i -> priorityOf(all.next()));
        Arrays.sort(sample);
        double cut = sample[(int) ((long) (sample.length - 1) * (rows.size() - wanted) / rows.size())];
        rows.values().removeIf(row -> priorityOf(row) <= cut);
        threshold = Math.max(threshold, cut);
    }

    void shrinkTo(int most) {
        while (rows.size() > most) {
            thin(most);
        }
    }

    void add(Sketch other) {
        rows.values().forEach(row -> row.slack += other.rows.containsKey(row.digest) ? 0 : other.threshold);
        for (Row theirs : other.rows.values()) {
            rows.computeIfAbsent(theirs.digest, digest -> {
                        Row unseen = new Row(digest, theirs.name, theirs.plan);
                        unseen.slack = threshold;
                        return unseen;
                    })
                    .add(theirs);
        }
        threshold += other.threshold;
    }

    void writeTo(DataOutput out) throws IOException {
        out.writeDouble(threshold);
        out.writeInt(rows.size());
        for (Row row : rows.values()) {
            row.writeTo(out);
        }
    }

    void readFrom(DataInput in) throws IOException {
        threshold = in.readDouble();
        for (int left = in.readInt(); left > 0; left--) {
            Row row = Row.readFrom(in);
            rows.put(row.digest, row);
        }
    }
}
