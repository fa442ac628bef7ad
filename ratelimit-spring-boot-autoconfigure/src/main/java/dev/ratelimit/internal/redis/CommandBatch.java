package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One call of {@code commands.lua}. */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is freshly allocated.
final class CommandBatch implements Batch {

    private static final int COMMAND_BYTES = 3;
    private static final int STEP_BYTES = 25;
    private static final int METER_BYTES = 58;
    private static final int READING_BYTES = 57;
    private static final Reading.Fit[] FITS = Reading.Fit.values();

    private final List<Call> calls;
    private final @Nullable MicroClock applicationClock;

    CommandBatch(List<Call> calls, @Nullable MicroClock applicationClock) {
        this.calls = calls;
        this.applicationClock = applicationClock;
    }

    private record Key(String caller, String id) {}

    @Override
    public Invocation invocation() {
        int stepCount = 0;
        for (Call call : calls) {
            stepCount += call.command().steps().size();
        }
        List<byte[]> keys = new ArrayList<>(stepCount);
        Map<Key, Integer> keyNumbers = new HashMap<>(stepCount * 2);
        IdentityHashMap<Meter, Integer> meterNumbers = new IdentityHashMap<>(4);
        List<Meter> meters = new ArrayList<>();
        Function<Key, Integer> addKey = key -> {
            keys.add(RedisKeys.of(key.caller(), key.id()));
            return keys.size();
        };
        Function<Meter, Integer> addMeter = meter -> {
            meters.add(meter);
            return meters.size();
        };
        ByteBuffer out = buffer(calls.size() * COMMAND_BYTES + stepCount * STEP_BYTES);
        for (Call call : calls) {
            Command command = call.command();
            out.put(code(command.op())).putShort((short) command.steps().size());
            for (Step step : command.steps()) {
                Meter.Share share = step.meter().share();
                out.putShort(keyNumbers
                                .computeIfAbsent(
                                        new Key(step.caller(), step.meter().id()), addKey)
                                .shortValue())
                        .putShort(meterNumbers
                                .computeIfAbsent(step.meter(), addMeter)
                                .shortValue())
                        .putShort(
                                share == null
                                        ? 0
                                        : keyNumbers
                                                .computeIfAbsent(new Key(step.caller(), share.id()), addKey)
                                                .shortValue())
                        .putShort((short) step.claim())
                        .put((byte) (step.shadow() ? 1 : 0))
                        .putDouble((double) step.amount())
                        .putDouble((double) step.stamp());
            }
        }
        return new Invocation(
                Script.COMMANDS,
                keys,
                List.of(Invocation.timeArgument(applicationClock), out.array(), encodeMeters(meters)));
    }

    private byte[] encodeMeters(List<Meter> meters) {
        ByteBuffer out = buffer(meters.size() * METER_BYTES);
        for (Meter meter : meters) {
            Limit limit = meter.limit();
            out.put((byte) (code(meter.kind()) + 1))
                    .put((byte) (meter.isCalendar() ? 1 : 0))
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros())
                    .putDouble((double) meter.maxWaitMicros());
            if (meter.isCalendar()) {
                long now = applicationClock == null ? System.currentTimeMillis() * 1000 : applicationClock.nowMicros();
                for (int offset = 0; offset <= 2; offset++) {
                    out.putDouble((double) meter.calendarStartMicros(now, offset));
                }
            }
        }
        return Arrays.copyOf(out.array(), out.position());
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply).order(ByteOrder.LITTLE_ENDIAN);
        for (Call call : calls) {
            int stepCount = call.command().steps().size();
            if (in.get(in.position()) >= FITS.length) {
                in.position(in.position() + stepCount * READING_BYTES);
                call.completeExceptionally(new StoreUnavailableException("A key held damaged state", null));
                continue;
            }
            List<Reading> readings = new ArrayList<>(stepCount);
            for (int i = 0; i < stepCount; i++) {
                readings.add(new Reading(
                        FITS[in.get()], whole(in), whole(in), whole(in), whole(in), whole(in), whole(in), whole(in)));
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
