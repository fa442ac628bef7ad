package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.algorithm.TokenBucket;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.FairBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Reading.Fit;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of {@code shared-buckets.lua}. */
@SuppressWarnings("ByteBufferBackingArray") // The buffer is freshly allocated.
record SharedBucketBatch(List<Call> calls, @Nullable MicroClock applicationClock) implements Batch {
    private static final int COMMAND_BYTES = 42;

    static boolean takes(Command command) {
        return command.op() == Command.Op.ACQUIRE
                && command.steps().size() == 2
                && PlainBucketBatch.isPlain(command.steps().get(0).bucket())
                && command.steps().get(1).bucket() instanceof FairBucket;
    }

    @Override
    public Invocation invocation() {
        BatchKeys keys = new BatchKeys(2);
        ByteBuffer out = ByteBuffer.allocate(calls.size() * COMMAND_BYTES);
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            FairBucket shares = (FairBucket) call.command().steps().get(1).bucket();
            Limit limit = step.bucket().limit();
            out.putShort(keys.numberOf(step.caller().digest(), step.bucket().id()))
                    .putDouble((double) step.amount())
                    .putDouble((double) shares.member().packed())
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros());
            keys.numberOf(step.caller().digest(), shares.id());
        }
        return new Invocation(
                Script.SHARED_BUCKETS, keys.spelled(), List.of(Invocation.timeArgument(applicationClock), out.array()));
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply);
        long now = (long) in.getDouble();
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            Limit limit = step.bucket().limit();
            boolean served = in.get() == 1;
            Usage usage = TokenBucket.reported(
                    step.bucket(), now, (long) in.getDouble(), (long) in.getDouble(), (long) in.getDouble());
            long busySince = (long) in.getDouble();
            long waitMicros = (long) in.getDouble();
            long resetAt = now + (long) in.getDouble();
            Fit fit = served ? Fit.NOW : usage.fit(limit, step.amount());
            Fit fairFit = waitMicros == 0 ? Fit.NOW : Fit.LATER;
            call.complete(List.of(
                    usage.reading(limit, now, fit, step.amount(), 0, served ? busySince : 0),
                    new Reading(fairFit, limit.count(), limit.burst(), limit.burst(), waitMicros, resetAt, 0, 0)));
        }
    }
}
