package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.algorithm.TokenBucket;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One call of {@code plain-buckets.lua}. Equal commands travel as one group, so a hot key costs Redis one step. */
record PlainBucketBatch(
        List<Group> groups, List<byte[]> keys, @Nullable MicroClock applicationClock) implements Batch {
    private static final int RUN_BYTES = 37;
    private static final int MAX_GROUP_CALLS = 255;

    record Group(int keyNumber, Command.Step step, List<Call> calls) {
        boolean hasKeyOf(Command.Step other) {
            return step.bucket().id().equals(other.bucket().id());
        }

        boolean hasRoomFor(Command.Step other) {
            return calls.size() < MAX_GROUP_CALLS && asksTheSame(other);
        }

        /** Whether this group has the next key, and differs in nothing else. */
        boolean continues(Group before) {
            return keyNumber == before.keyNumber + 1 && calls.size() == before.calls.size() && asksTheSame(before.step);
        }

        private boolean asksTheSame(Command.Step other) {
            return step.amount() == other.amount()
                    && step.bucket().limit().equals(other.bucket().limit());
        }
    }

    static PlainBucketBatch of(List<Call> calls, @Nullable MicroClock applicationClock) {
        Command.Step first = calls.get(0).command().steps().get(0);
        if (calls.size() == 1) {
            return new PlainBucketBatch(List.of(new Group(1, first, calls)), List.of(keyOf(first)), applicationClock);
        }
        PlainBucketBatch batch = new PlainBucketBatch(new ArrayList<>(), new ArrayList<>(), applicationClock);
        Map<String, List<Group>> byCaller = new HashMap<>(calls.size() * 2);
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            batch.groupFor(step, byCaller.computeIfAbsent(step.caller().digest(), caller -> new ArrayList<>(1)))
                    .calls()
                    .add(call);
        }
        return batch;
    }

    private static byte[] keyOf(Command.Step step) {
        return RedisKeys.of(step.caller().digest(), step.bucket().id());
    }

    static boolean takes(Command command) {

        return command.op() == Command.Op.ACQUIRE
                && command.steps().size() == 1
                && isPlain(command.steps().get(0).bucket());
    }

    static boolean isPlain(Bucket bucket) {
        return bucket instanceof RateBucket rate
                && rate.kind() == Bucket.Kind.TOKEN_BUCKET
                && rate.share() == null
                && rate.limit().count() > 0;
    }

    private Group groupFor(Command.Step step, List<Group> ofCaller) {
        int keyNumber = 0;
        for (Group group : ofCaller) {
            if (group.hasKeyOf(step)) {
                if (group.hasRoomFor(step)) {
                    return group;
                }
                keyNumber = group.keyNumber();
            }
        }
        if (keyNumber == 0) {
            keys.add(keyOf(step));
            keyNumber = keys.size();
        }
        Group group = new Group(keyNumber, step, new ArrayList<>(1));
        ofCaller.add(group);
        groups.add(group);
        return group;
    }

    @Override
    @SuppressWarnings("ByteBufferBackingArray") // The buffer is freshly allocated.
    public Invocation invocation() {
        ByteBuffer out = ByteBuffer.allocate(groups.size() * RUN_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        for (int at = 0; at < groups.size(); at++) {
            Group first = groups.get(at);
            while (at + 1 < groups.size() && groups.get(at + 1).continues(groups.get(at))) {
                at++;
            }
            Limit limit = first.step().bucket().limit();
            out.putShort((short) first.keyNumber())
                    .putShort((short) groups.get(at).keyNumber())
                    .put((byte) first.calls().size())
                    .putDouble((double) first.step().amount())
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros());
        }
        byte[] runs = Arrays.copyOf(out.array(), out.position());
        return new Invocation(Script.PLAIN_BUCKETS, keys, List.of(Invocation.timeArgument(applicationClock), runs));
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply);
        long now = unsigned(in, 7);
        for (Group group : groups) {
            long served = group.calls().size();
            // A bucket's tag is never zero.
            if (in.get() == 0) {
                served = unsigned(in, 1);
                in.get();
            }
            long used = unsigned(in, 6);
            long progress = unsigned(in, 6);
            long at = unsigned(in, 7);
            long busySince = unsigned(in, 7);
            Bucket bucket = group.step().bucket();
            long amount = group.step().amount();
            for (int i = 0; i < group.calls().size(); i++) {
                // The reply is the state after the whole group. Each call sees it as it was after its own turn.
                Usage usage =
                        TokenBucket.reported(bucket, now, used - amount * Math.max(0, served - 1 - i), progress, at);
                Reading.Fit fit = i < served
                        ? Reading.Fit.NOW
                        : amount > bucket.limit().burst() ? Reading.Fit.NEVER : Reading.Fit.LATER;
                group.calls()
                        .get(i)
                        .complete(List.of(
                                usage.reading(bucket.limit(), now, fit, amount, 0, i < served ? busySince : 0)));
            }
        }
    }

    private static long unsigned(ByteBuffer in, int bytes) {
        long value = 0;
        for (int i = 0; i < bytes; i++) {
            value = value << 8 | Byte.toUnsignedLong(in.get());
        }
        return value;
    }
}
