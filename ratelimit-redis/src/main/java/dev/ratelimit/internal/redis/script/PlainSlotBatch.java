package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of {@code plain-slots.lua}. */
@SuppressWarnings("ByteBufferBackingArray") // The buffer is freshly allocated.
record PlainSlotBatch(List<Call> calls, @Nullable MicroClock applicationClock) implements Batch {
    private static final int COMMAND_BYTES = 19;

    static boolean takes(Command command) {
        return (command.op() == Command.Op.ACQUIRE || command.op() == Command.Op.REFUND)
                && command.steps().size() == 1
                && command.steps().get(0).bucket() instanceof SlotBucket bucket
                && bucket.share() == null
                && bucket.limit().count() > 0;
    }

    @Override
    public Invocation invocation() {
        BatchKeys keys = new BatchKeys(calls.size());
        ByteBuffer out = ByteBuffer.allocate(calls.size() * COMMAND_BYTES);
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            out.putShort(keys.numberOf(step.caller().digest(), step.bucket().id()))
                    .put((byte) (call.command().op() == Command.Op.REFUND ? 1 : 0))
                    .putDouble((double) step.bucket().limit().count())
                    .putDouble((double) step.stamp());
        }
        return new Invocation(
                Script.PLAIN_SLOTS, keys.spelled(), List.of(Invocation.timeArgument(applicationClock), out.array()));
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply);
        long now = (long) in.getDouble();
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            long count = step.bucket().limit().count();
            boolean done = in.get() == 1;
            long remaining = (long) in.getDouble();
            long resetAt = now + (long) in.getDouble();
            Reading.Fit fit = done ? Reading.Fit.NOW : Reading.Fit.LATER;
            long waitMicros = remaining == count ? 0 : SlotBucket.RETRY_MICROS;
            long stamp = done && call.command().op() == Command.Op.ACQUIRE ? step.stamp() : 0;
            call.complete(List.of(new Reading(fit, count, count, remaining, waitMicros, resetAt, 0, stamp)));
        }
    }
}
