package dev.ratelimit.internal.algorithm;

import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.RecordAccess;
import dev.ratelimit.internal.store.StoredRecord;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Runs the steps whose state is plain bytes, which are increments and record accesses, on values that a backend has
 * locked. It hands the other steps of their command to the {@link Interpreter}.
 */
public final class CounterSteps {
    /** One key of the store. */
    public interface Value {
        long SAME_LIFE = -1;

        /** Empty if it is missing. */
        byte[] get();

        /** Empty bytes delete it. */
        void set(byte[] bytes, long lifeMicros);
    }

    private CounterSteps() {}

    public static boolean anyIn(Command command) {
        for (int i = 0; i < command.steps().size(); i++) {
            if (command.steps().get(i).bucket() instanceof Increment) {
                return true;
            }
        }
        return false;
    }

    /** For a command with an increment. The functions take the number of a step. */
    public static List<Reading> increment(
            Command command, long now, IntFunction<Value> values, IntFunction<Interpreter.Cell> cellOf) {
        List<Command.Step> steps = command.steps();
        @Nullable BoundedCounter[] changed = new BoundedCounter[steps.size()];
        Interpreter.Cell[] cells = new Interpreter.Cell[steps.size()];
        for (int i = 0; i < steps.size(); i++) {
            Command.Step step = steps.get(i);
            if (step.bucket() instanceof Increment increment) {
                BoundedCounter before = new BoundedCounter(values.apply(i).get());
                changed[i] = before.plus(increment, now);
                if (changed[i] == null) {
                    return List.of();
                }
                // The writer's own reservations count as the increment leaves them, less what it asks for.
                long reserved = changed[i].reservedAt(now) - increment.reserved();
                boolean fits = command.op() != Command.Op.ACQUIRE || before.hasRoomFor(step.amount(), reserved);
                cells[i] = Interpreter.decided(step, fits, now);
            } else {
                cells[i] = cellOf.apply(i);
            }
        }
        List<Reading> readings = new ArrayList<>(Interpreter.run(command.op(), cells, now));
        boolean allowed = true;
        for (int i = 0; i < steps.size(); i++) {
            allowed &= steps.get(i).shadow() || readings.get(i).fit() == Reading.Fit.NOW;
        }
        for (int i = 0; i < steps.size(); i++) {
            BoundedCounter after = changed[i];
            if (after != null) {
                long reserved = after.reservedAt(now)
                        - (allowed ? 0 : ((Increment) steps.get(i).bucket()).reserved());
                if (allowed) {
                    values.apply(i).set(after.bytes(), Value.SAME_LIFE);
                }
                readings.set(
                        i,
                        new StoredRecord(now, reserved, values.apply(i).get(), StoredRecord.NONE)
                                .asReading(
                                        readings.get(i).fit() == Reading.Fit.NOW
                                                ? Reading.Fit.NOW
                                                : Reading.Fit.LATER));
            }
        }
        return readings;
    }

    /** The twin of {@code records.lua}. */
    public static List<Reading> access(RecordAccess access, long now, Value record, @Nullable Value counter) {
        byte[] counted = counter == null ? StoredRecord.NONE : counter.get();
        if (access.action() instanceof RecordAccess.Write write) {
            byte[] stored = record.get();
            int length = write.recordStart().length;
            boolean isAsExpected = Arrays.equals(counted, write.expectedCounter())
                    && (length == 0
                            ? stored.length == 0
                            : stored.length >= length
                                    && Arrays.equals(stored, 0, length, write.recordStart(), 0, length));
            if (isAsExpected) {
                record.set(write.record(), write.lifeMicros());
                if (counter != null) {
                    counter.set(write.counter(), write.lifeMicros());
                }
            }
            return List.of(new StoredRecord(now, 0, StoredRecord.NONE, StoredRecord.NONE)
                    .asReading(isAsExpected ? Reading.Fit.NOW : Reading.Fit.LATER));
        }
        if (counter != null && access.action() instanceof RecordAccess.Stop stop) {
            BoundedCounter stopped = new BoundedCounter(counted).stopped(stop.unlessFingerprint(), now);
            if (stopped != null) {
                counted = stopped.bytes();
                counter.set(counted, Value.SAME_LIFE);
            }
        }
        return List.of(new StoredRecord(now, 0, counted, record.get()).asReading(Reading.Fit.NOW));
    }
}
