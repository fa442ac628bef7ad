package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoredRecord;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One call of {@code commands.lua}. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is freshly allocated.
record CommandBatch(List<Call> calls, @Nullable MicroClock applicationClock) implements Batch {
    private static final int COMMAND_BYTES = 3;
    private static final int STEP_BYTES = 25;
    private static final int BUCKET_BYTES = 58;
    private static final int INCREMENT_BYTES = 48;
    // In place of all the readings of a command.
    private static final byte FAILED = 3;
    private static final byte OTHER_COUNTER = 4;
    // All increments of a batch share one entry in its list of buckets.
    private static final Bucket ANY_COUNTER = new Increment("", 0, 0, 0, 0, 0, 0);
    private static final Reading.Fit[] FITS = Reading.Fit.values();

    @Override
    public Invocation invocation() {
        int stepCount = 0;
        int incrementBytes = 0;
        for (Call call : calls) {
            for (Step step : call.command().steps()) {
                stepCount++;
                incrementBytes += step.bucket() instanceof Increment ? INCREMENT_BYTES : 0;
            }
        }
        BatchKeys keys = new BatchKeys(stepCount);
        IdentityHashMap<Bucket, Integer> bucketNumbers = new IdentityHashMap<>(4);
        List<Bucket> buckets = new ArrayList<>();

        Function<Bucket, Integer> addBucket = bucket -> {
            buckets.add(bucket);
            return buckets.size();
        };
        ByteBuffer out = buffer(calls.size() * COMMAND_BYTES + stepCount * STEP_BYTES);
        ByteBuffer increments = buffer(incrementBytes);
        for (Call call : calls) {
            Command command = call.command();
            out.put(code(command.op())).putShort((short) command.steps().size());
            for (Step step : command.steps()) {
                LimitBucket.Share share = step.bucket() instanceof LimitBucket limit ? limit.share() : null;
                Increment increment = step.bucket() instanceof Increment is ? is : null;
                int bucketNumber =
                        bucketNumbers.computeIfAbsent(increment == null ? step.bucket() : ANY_COUNTER, addBucket);
                out.putShort(keys.numberOf(step.caller().digest(), step.bucket().id()))
                        .putShort((short) bucketNumber)
                        .putShort(
                                share == null ? 0 : keys.numberOf(step.caller().digest(), share.id()))
                        .putShort((short) step.claim())
                        .put((byte) (step.shadow() ? 1 : 0))
                        .putDouble((double) step.amount())
                        .putDouble((double) (increment == null ? step.stamp() : increments.position() + 1));
                if (increment != null) {
                    write(increment, increments);
                }
            }
        }
        byte[] time = Invocation.timeArgument(applicationClock);
        byte[] packedBuckets = encodeBuckets(buckets);
        return new Invocation(
                Script.COMMANDS,
                keys.spelled(),
                incrementBytes == 0
                        ? List.of(time, out.array(), packedBuckets)
                        : List.of(time, out.array(), packedBuckets, increments.array()));
    }

    private static void write(Increment increment, ByteBuffer out) {
        out.putDouble((double) increment.fingerprint())
                .putDouble((double) increment.generation())
                .putDouble((double) increment.writer())
                .putDouble((double) increment.run())
                .putDouble((double) increment.used())
                .putDouble((double) increment.reserved());
    }

    private byte[] encodeBuckets(List<Bucket> buckets) {
        ByteBuffer out = buffer(buckets.size() * BUCKET_BYTES);
        for (Bucket bucket : buckets) {
            Limit limit = bucket.limit();
            RateBucket rate = bucket instanceof RateBucket is ? is : null;

            out.put((byte) (code(bucket.kind()) + 1))
                    .put((byte) (rate != null && rate.isCalendar() ? 1 : 0))
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros())
                    .putDouble((double) ownNumberOf(bucket));

            if (rate != null && rate.isCalendar()) {
                long now = applicationClock == null ? System.currentTimeMillis() * 1000 : applicationClock.nowMicros();
                for (int offset = 0; offset <= 2; offset++) {
                    out.putDouble((double) rate.calendarStartMicros(now, offset));
                }
            }
        }
        return Arrays.copyOf(out.array(), out.position());
    }

    /** What only its kind of bucket needs. */
    private static long ownNumberOf(Bucket bucket) {
        if (bucket instanceof FairBucket fair) {
            return fair.member().packed();
        }

        return bucket instanceof RateBucket rate ? rate.maxWaitMicros() : 0;
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        for (Call call : calls) {
            int stepCount = call.command().steps().size();
            byte first = in.get(in.position());
            if (first == FAILED) {
                in.get();
                call.fail("A key held damaged state");
            } else if (first == OTHER_COUNTER) {
                in.get();
                call.complete(List.of());
            } else {
                List<Reading> readings = new ArrayList<>(stepCount);
                for (Step step : call.command().steps()) {
                    Reading.Fit fit = FITS[in.get()];
                    readings.add(
                            step.bucket() instanceof Increment
                                    ? readCounter(in).asReading(fit)
                                    : new Reading(
                                            fit, whole(in), whole(in), whole(in), whole(in), whole(in), whole(in),
                                            whole(in)));
                }
                call.complete(readings);
            }
        }
    }

    private static StoredRecord readCounter(ByteBuffer in) {
        long nowMicros = whole(in);
        long reserved = whole(in);
        byte[] head = new byte[BoundedCounter.HEAD_BYTES];
        in.get(head);
        return new StoredRecord(nowMicros, reserved, head, StoredRecord.NONE);
    }

    @SuppressWarnings("EnumOrdinal") // The script ships in the same jar, and no ordinal is stored.
    private static byte code(Enum<?> constant) {
        return (byte) constant.ordinal();
    }

    private static long whole(ByteBuffer in) {
        return (long) in.getDouble();
    }

    private static ByteBuffer buffer(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }
}
