package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Booking;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.WalletBucket;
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
record CommandBatch(List<Call> calls, @Nullable MicroClock applicationClock, boolean sharded) implements Batch {
    private static final int COMMAND_BYTES = 3;
    private static final int STEP_BYTES = 25;
    private static final int BUCKET_BYTES = 58;
    private static final int READING_BYTES = 57;
    private static final Reading.Fit[] FITS = Reading.Fit.values();

    @Override
    public Invocation invocation() {
        int stepCount = 0;
        int bookingBytes = 0;
        for (Call call : calls) {
            for (Step step : call.command().steps()) {
                stepCount++;
                bookingBytes += step.bucket() instanceof Booking booking ? BookingCodec.maxBytes(booking) : 0;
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
        ByteBuffer bookings = buffer(bookingBytes);
        for (Call call : calls) {
            Command command = call.command();
            out.put(code(command.op())).putShort((short) command.steps().size());
            for (Step step : command.steps()) {
                LimitBucket.Share share = step.bucket() instanceof LimitBucket limit ? limit.share() : null;
                Booking booking = step.bucket() instanceof Booking is ? is : null;
                int bucketNumber =
                        bucketNumbers.computeIfAbsent(booking == null ? step.bucket() : booking.wallet(), addBucket);
                out.putShort(keys.numberOf(step.caller(), step.bucket().id()))
                        .putShort((short) bucketNumber)
                        .putShort(share == null ? 0 : keys.numberOf(step.caller(), share.id()))
                        .putShort((short) step.claim())
                        .put((byte) (step.shadow() ? 1 : 0))
                        .putDouble((double) step.amount())
                        .putDouble((double) (booking == null ? step.stamp() : bookings.position() + 1));
                if (booking != null) {
                    BookingCodec.write(booking, step.caller(), keys, sharded, bookings);
                }
            }
        }
        byte[] time = Invocation.timeArgument(applicationClock);
        byte[] packedBuckets = encodeBuckets(buckets, keys);
        return new Invocation(
                Script.COMMANDS,
                keys.spelled(),
                bookingBytes == 0
                        ? List.of(time, out.array(), packedBuckets)
                        : List.of(
                                time,
                                out.array(),
                                packedBuckets,
                                Arrays.copyOf(bookings.array(), bookings.position())));
    }

    private byte[] encodeBuckets(List<Bucket> buckets, BatchKeys keys) {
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
            if (bucket instanceof WalletBucket wallet) {
                BookingCodec.write(wallet, keys, sharded, out);
            }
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
        if (bucket instanceof WalletBucket wallet) {
            return wallet.overageUnits();
        }
        return bucket instanceof RateBucket rate ? rate.maxWaitMicros() : 0;
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        for (Call call : calls) {
            int stepCount = call.command().steps().size();
            if (in.get(in.position()) >= FITS.length) {
                in.position(in.position() + stepCount * READING_BYTES);
                call.fail("A key held damaged state");
                continue;
            }
            List<Reading> readings = new ArrayList<>(stepCount);
            for (int i = 0; i < stepCount; i++) {
                readings.add(new Reading(
                        FITS[in.get()],
                        whole(in),
                        whole(in),
                        whole(in),
                        whole(in),
                        whole(in),
                        whole(in),
                        whole(in),
                        call.command().steps().get(i).bucket() instanceof Booking
                                ? BookingCodec.readReceipt(in)
                                : null));
            }
            call.complete(readings);
        }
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
