package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.ShareBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One call of {@code commands.lua}.
 *
 * <p>Redis runs scripts on one thread, so the batch is packed to leave it the least work. A <em>turn</em> is a command
 * with its repeats: equal acquisitions from the same keys, which the script charges as one. A <em>run</em> is a series
 * of turns that differ only in their keys, which follow one another in {@code KEYS}, so that only the first is spelled
 * out. Commands that share a key always keep their order.
 */
@SuppressWarnings("ByteBufferBackingArray") // Every buffer here is freshly allocated.
final class CommandBatch implements Batch {
    private static final int RUN_BYTES = 7;
    private static final int STEP_BYTES = 30;
    private static final int FORM_BYTES = 61;
    private static final int INCREMENT_BYTES = 48;
    private static final int CALENDAR_EDGES = 3;
    private static final Bucket ANY_COUNTER = new Increment("", 0, 0, 0, 0, 0, 0);

    /** A call and its repeats, with the key of each step. */
    @SuppressWarnings({"ArrayRecordComponent", "ReferenceEquality"}) // Turns are only compared by identity.
    record Turn(Command command, BatchKeys.Key[] keys, List<Call> calls) {
        /** Whether the command asks the same as this turn's, of whichever keys. */
        private boolean isLike(Command other) {
            List<Step> steps = command.steps();
            boolean isLike = command.op() == Op.ACQUIRE
                    && other.op() == Op.ACQUIRE
                    && other.steps().size() == steps.size();
            for (int i = 0; isLike && i < steps.size(); i++) {
                isLike = areAlike(steps.get(i), other.steps().get(i));
            }
            return isLike;
        }

        private boolean isRepeatedBy(Command other, BatchKeys.Key[] otherKeys) {
            boolean repeats = Arrays.equals(keys, otherKeys) && isLike(other);
            for (int i = 0; repeats && i < keys.length; i++) {
                Step step = command.steps().get(i);
                repeats = keys[i].lastTurn == this && step.claim() == 0 && Replies.canBeMerged(step);
            }
            return repeats;
        }

        private boolean isContinuedBy(Turn next) {
            boolean continues = calls.size() == 1 && next.calls.size() == 1 && isLike(next.command);
            for (int i = 0; continues && i < keys.length; i++) {
                continues = next.keys[i].number == keys[i].number + keys.length;
            }
            return continues;
        }
    }

    /**
     * What many steps of a batch have in common, and the script prepares for once. The place in the command keeps two
     * steps of one command from having the same form.
     */
    private record Form(Bucket bucket, int place, int claim, boolean shadow) {
        static Form of(Step step, int place) {
            Bucket common = step.bucket() instanceof ShareBucket fair
                    ? fair.withoutMember()
                    : step.bucket() instanceof Increment ? ANY_COUNTER : step.bucket();
            return new Form(common, place, step.claim(), step.shadow());
        }
    }

    private final @Nullable MicroClock applicationClock;
    private final BatchKeys keys;
    private final List<Turn> turns;

    CommandBatch(List<Call> calls, @Nullable MicroClock applicationClock) {
        this.applicationClock = applicationClock;
        this.keys = new BatchKeys(calls.size());
        this.turns = new ArrayList<>(calls.size());
        calls.forEach(this::add);
    }

    private void add(Call call) {
        Command command = call.command();
        BatchKeys.Key[] own = new BatchKeys.Key[command.steps().size()];
        for (int i = 0; i < own.length; i++) {
            Step step = command.steps().get(i);
            own[i] = keys.of(step.caller().digest(), step.bucket().id());
        }
        Turn turn = own[0].lastTurn;
        if (turn == null || !turn.isRepeatedBy(command, own)) {
            turn = new Turn(command, own, new ArrayList<>(1));
            turns.add(turn);
            for (BatchKeys.Key key : own) {
                key.lastTurn = turn;
            }
        }
        turn.calls().add(call);
    }

    /** A regional share is like no other, since its size depends on the caller. */
    @SuppressWarnings("ReferenceEquality") // A rule's buckets are built once, and a miss only costs a little time.
    private static boolean areAlike(Step one, Step other) {
        return one.bucket() == other.bucket()
                && one.amount() == other.amount()
                && one.stamp() == other.stamp()
                && one.claim() == other.claim()
                && one.shadow() == other.shadow()
                && shareOf(one.bucket()) == null;
    }

    static LimitBucket.@Nullable Share shareOf(Bucket bucket) {
        return bucket instanceof LimitBucket limit ? limit.share() : null;
    }

    @Override
    public Invocation invocation() {
        Map<Form, Integer> forms = new LinkedHashMap<>();
        List<Increment> increments = new ArrayList<>();
        ByteBuffer runs = ByteBuffer.allocate(0);
        for (int from = 0, to = 1; from < turns.size(); from = to++) {
            while (to < turns.size() && turns.get(to - 1).isContinuedBy(turns.get(to))) {
                to++;
            }
            Turn first = turns.get(from);
            runs = withRoomFor(RUN_BYTES + first.keys().length * STEP_BYTES, runs)
                    .put(code(first.command().op()))
                    .putShort((short) first.keys().length)
                    .putShort((short) (to - from))
                    .putShort((short) first.calls().size());
            for (int i = 0; i < first.keys().length; i++) {
                Step step = first.command().steps().get(i);
                runs.putInt(forms.computeIfAbsent(Form.of(step, i), form -> forms.size() * FORM_BYTES + 1))
                        .putShort(first.keys()[i].number)
                        .putDouble((double) step.amount())
                        .putDouble((double) step.stamp())
                        .putDouble((double) extraOf(step, increments));
            }
        }
        return new Invocation(
                Script.COMMANDS,
                keys.spelled(),
                List.of(
                        Invocation.timeArgument(applicationClock),
                        Arrays.copyOf(runs.array(), runs.position()),
                        packForms(forms.keySet()),
                        packIncrements(increments)));
    }

    /** The member of fair shares, the offset of an increment, or the key of a regional share. */
    private long extraOf(Step step, List<Increment> increments) {
        if (step.bucket() instanceof ShareBucket fair) {
            return fair.member().packed();
        }
        if (step.bucket() instanceof Increment increment) {
            increments.add(increment);
            return (increments.size() - 1L) * INCREMENT_BYTES + 1;
        }
        LimitBucket.Share share = shareOf(step.bucket());
        return share == null ? 0 : keys.of(step.caller().digest(), share.id()).number;
    }

    private byte[] packForms(Set<Form> forms) {
        ByteBuffer out = ByteBuffer.allocate(forms.size() * FORM_BYTES);
        int index = 0;
        for (Form form : forms) {
            Bucket bucket = form.bucket();
            Limit limit = bucket.limit();
            RateBucket rate = bucket instanceof RateBucket is ? is : null;
            boolean isCalendar = rate != null && rate.isCalendar();
            out.position(index++ * FORM_BYTES)
                    .put(code(bucket.kind()))
                    .putShort((short) form.claim())
                    .put((byte) ((form.shadow() ? 1 : 0) | (shareOf(bucket) == null ? 0 : 2)))
                    .putDouble((double) limit.count())
                    .putDouble((double) limit.burst())
                    .putDouble((double) limit.periodMicros())
                    .putDouble(rate == null ? 0 : (double) rate.maxWaitMicros())
                    .put((byte) (isCalendar ? CALENDAR_EDGES * Double.BYTES : 0));
            if (rate != null && isCalendar) {
                long now = applicationClock == null ? System.currentTimeMillis() * 1000 : applicationClock.nowMicros();
                for (int offset = 0; offset < CALENDAR_EDGES; offset++) {
                    out.putDouble((double) rate.calendarStartMicros(now, offset));
                }
            }
        }
        return out.array();
    }

    private static byte[] packIncrements(List<Increment> increments) {
        ByteBuffer out = ByteBuffer.allocate(increments.size() * INCREMENT_BYTES);
        for (Increment increment : increments) {
            out.putDouble((double) increment.fingerprint())
                    .putDouble((double) increment.generation())
                    .putDouble((double) increment.writer())
                    .putDouble((double) increment.run())
                    .putDouble((double) increment.used())
                    .putDouble((double) increment.reserved());
        }
        return out.array();
    }

    @Override
    public void complete(byte[] reply) {
        Replies replies = new Replies(reply);
        turns.forEach(turn -> replies.complete(turn.command(), turn.calls()));
    }

    @SuppressWarnings("EnumOrdinal") // The script ships in the same jar, and no ordinal is stored.
    static byte code(Enum<?> constant) {
        return (byte) constant.ordinal();
    }

    private static ByteBuffer withRoomFor(int bytes, ByteBuffer out) {
        return out.remaining() >= bytes
                ? out
                : ByteBuffer.allocate(2 * out.capacity() + bytes).put(out.flip());
    }
}
