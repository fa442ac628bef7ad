package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Arithmetic;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Meter;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Reading;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One call of {@code plain-buckets.lua}. Equal commands travel as one group, so a hot key costs Redis one step. */
final class PlainBucketBatch implements Batch {
    private static final int GROUP_BYTES = 35;
    private static final int MAX_GROUP_CALLS = 255;

    private record Group(int keyNumber, Command.Step step, List<Call> calls) {
        boolean hasKeyOf(Command.Step other) {
            return step.meter().id().equals(other.meter().id());
        }

        boolean hasRoomFor(Command.Step other) {
            return calls.size() < MAX_GROUP_CALLS
                    && step.amount() == other.amount()
                    && step.meter().limit().equals(other.meter().limit());
        }
    }

    private final List<Group> groups;
    private final List<byte[]> keys;
    private final @Nullable MicroClock applicationClock;

    PlainBucketBatch(List<Call> calls, @Nullable MicroClock applicationClock) {
        this.applicationClock = applicationClock;
        this.groups = new ArrayList<>(calls.size());
        this.keys = new ArrayList<>(calls.size());
        Map<String, List<Group>> byCaller = new HashMap<>(calls.size() * 2);
        for (Call call : calls) {
            Command.Step step = call.command().steps().get(0);
            groupFor(step, byCaller.computeIfAbsent(step.caller(), caller -> new ArrayList<>(1)))
                    .calls()
                    .add(call);
        }
    }

    static boolean takes(Command command) {
        Meter meter = command.steps().get(0).meter();
        return command.op() == Command.Op.ACQUIRE
                && command.steps().size() == 1
                && meter.kind() == Meter.Kind.TOKEN_BUCKET
                && meter.share() == null
                && meter.limit().count() > 0;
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
            keys.add(RedisKeys.of(step.caller(), step.meter().id()));
            keyNumber = keys.size();
        }
        Group group = new Group(keyNumber, step, new ArrayList<>(1));
        ofCaller.add(group);
        groups.add(group);
        return group;
    }

    @Override
    public Invocation invocation() {
        byte[] packed = new byte[groups.size() * GROUP_BYTES];
        ByteBuffer out = ByteBuffer.wrap(packed).order(ByteOrder.LITTLE_ENDIAN);
        for (Group group : groups) {
            Limit limit = group.step().meter().limit();
            out.putShort((short) group.keyNumber())
                    .put((byte) group.calls().size())
                    .putDouble((double) group.step().amount())
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros());
        }
        return new Invocation(Script.PLAIN_BUCKETS, keys, List.of(Invocation.timeArgument(applicationClock), packed));
    }

    @Override
    public void complete(byte[] reply) {
        ByteBuffer in = ByteBuffer.wrap(reply);
        long now = unsigned(in, 7);
        for (Group group : groups) {
            in.get();
            Bucket bucket = new Bucket(
                    group.step().meter().limit(),
                    now,
                    unsigned(in, 6),
                    unsigned(in, 6),
                    unsigned(in, 7),
                    unsigned(in, 7));
            long served = unsigned(in, 1);
            long amount = group.step().amount();
            for (int i = 0; i < group.calls().size(); i++) {
                group.calls()
                        .get(i)
                        .complete(List.of(
                                i < served ? bucket.serving(amount * (served - 1 - i)) : bucket.refusing(amount)));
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

    /** The state after a whole group. */
    private record Bucket(Limit limit, long now, long used, long progress, long at, long busySince) {
        Reading serving(long chargedLater) {
            long usedThen = used - chargedLater;
            return reading(Reading.Fit.NOW, usedThen, Math.min(1, usedThen), busySince);
        }

        Reading refusing(long amount) {
            return amount > limit.burst()
                    ? reading(Reading.Fit.NEVER, used, 0, 0)
                    : reading(Reading.Fit.LATER, used, used + amount - limit.burst(), 0);
        }

        private Reading reading(Reading.Fit fit, long usedThen, long awaitedTokens, long stamp) {
            return new Reading(
                    fit,
                    limit.count(),
                    limit.burst(),
                    limit.burst() - usedThen,
                    timeFor(awaitedTokens),
                    now + timeFor(usedThen),
                    0,
                    stamp);
        }

        private long timeFor(long tokens) {
            return tokens == 0 ? 0 : at - now + Arithmetic.refillMicros(limit, tokens, progress);
        }
    }
}
