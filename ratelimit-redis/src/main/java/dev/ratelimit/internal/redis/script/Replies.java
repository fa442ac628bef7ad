package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.algorithm.BoundedCounter;
import dev.ratelimit.internal.algorithm.Usage;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Bucket.Kind;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Command.Op;
import dev.ratelimit.internal.store.Command.Step;
import dev.ratelimit.internal.store.Increment;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Reading.Fit;
import dev.ratelimit.internal.store.ShareBucket;
import dev.ratelimit.internal.store.StoredRecord;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;
import java.util.List;

/**
 * Reads the reply of {@code commands.lua}, which is the time and then an answer for each step.
 *
 * <p>The script alone decides what is charged. An algorithm whose state is a few numbers answers with the stored value
 * that it found, and its {@link Usage} works out the reading here. That spares Redis the arithmetic, and lets one
 * answer serve all the repeats of a command. Any other algorithm answers with the reading itself.
 */
final class Replies {
    // The first byte of an answer, as in steps.lua. A stored value begins with a letter.
    private static final byte NOW = 0;
    private static final byte LATER = 1;
    private static final byte UNCHANGED = 3;
    private static final byte OTHER_COUNTER = 4;
    private static final int MAX_FIELDS = 5;

    private final ByteBuffer in;
    private final long now;
    private final LongBuffer fields = LongBuffer.allocate(MAX_FIELDS);

    Replies(byte[] reply) {
        this.in = ByteBuffer.wrap(reply);
        this.now = whole();
    }

    /** Whether charging the step several times is the same as charging the sum, and one answer tells of them all. */
    static boolean canBeMerged(Step step) {
        Kind kind = step.bucket().kind();
        return step.amount() > 0
                && (kind == Kind.TOKEN_BUCKET || kind == Kind.FIXED_WINDOW || kind == Kind.SLIDING_WINDOW);
    }

    /** Completes the calls of the next turn, which all have this command. */
    void complete(Command command, List<Call> calls) {
        List<Step> steps = command.steps();
        Bucket[] buckets = new Bucket[steps.size()];
        for (int i = 0; i < buckets.length; i++) {
            Bucket bucket = steps.get(i).bucket();
            buckets[i] =
                    CommandBatch.shareOf(bucket) == null ? bucket : ((LimitBucket) bucket).withSize(whole(), whole());
        }
        int served = calls.size() == 1 ? 1 : in.getShort();
        Reading[] readings = new Reading[calls.size() * buckets.length];
        for (int i = 0; i < buckets.length; i++) {
            byte first = in.get();
            boolean isChanged = first != UNCHANGED;
            first = isChanged ? first : in.get();
            if (first == OTHER_COUNTER) {
                calls.get(0).complete(List.of());
                return;
            } else if (first == NOW || first == LATER) {
                readings[i] = readReading(first == NOW ? Fit.NOW : Fit.LATER, command.op(), steps.get(i), buckets[i]);
            } else {
                Usage usage = readUsage(first, buckets[i]);
                for (int call = 0; call < calls.size(); call++) {
                    Op done = isChanged && call < served ? command.op() : Op.PEEK;
                    readings[call * buckets.length + i] = replay(done, steps.get(i), buckets[i].limit(), usage);
                }
            }
        }
        for (int call = 0; call < calls.size(); call++) {
            int from = call * buckets.length;
            calls.get(call)
                    .complete(
                            buckets.length == 1
                                    ? List.of(readings[from])
                                    : Arrays.asList(Arrays.copyOfRange(readings, from, from + buckets.length)));
        }
    }

    private Reading readReading(Fit fit, Op op, Step step, Bucket bucket) {
        if (bucket instanceof Increment) {
            long reserved = whole();
            byte[] head = new byte[BoundedCounter.HEAD_BYTES];
            in.get(head);
            return new StoredRecord(now, reserved, head, StoredRecord.NONE).asReading(fit);
        }
        Limit limit = bucket.limit();
        Reading reading = new Reading(fit, limit.count(), limit.burst(), whole(), whole(), now + whole(), 0, whole());
        boolean neverFits = (op == Op.ACQUIRE || op == Op.PEEK)
                && (limit.count() == 0 || step.amount() > limit.burst())
                && !(bucket instanceof ShareBucket);
        return neverFits ? reading.withWait(Fit.NEVER, 0) : reading;
    }

    /** Each algorithm's Lua file has its layout. The numbers are in the order of {@link Usage#readFrom}. */
    private Usage readUsage(byte tag, Bucket bucket) {
        fields.clear();
        switch (tag) {
            case 'T', 'D' ->
                fields.put(unsigned(6))
                        .put(unsigned(6))
                        .put(unsigned(7))
                        .put(unsigned(7))
                        .put(tag == 'D' ? 1 : 0);
            case 'F' -> fields.put(unsigned(7)).put(unsigned(6));
            case 'W' -> fields.put(unsigned(7)).put(unsigned(6)).put(unsigned(6));
            default -> {
                return Usage.unused(bucket, now);
            }
        }
        Usage stored = Usage.unused(bucket, now);
        stored.readFrom(fields.flip());
        return stored.at(bucket, now);
    }

    /** Does to the usage what the script has done to the stored value. */
    private Reading replay(Op done, Step step, Limit limit, Usage usage) {
        long delay = 0;
        long stamp = 0;
        if (done == Op.ACQUIRE || done == Op.CHARGE) {
            delay = usage.delay();
            stamp = usage.charge(step.amount(), step.stamp());
        } else if (done == Op.REFUND) {
            usage.refund(step.amount(), step.stamp());
        }
        Fit fit = done == Op.PEEK ? usage.fit(limit, step.amount()) : Fit.NOW;
        return usage.reading(limit, now, fit, step.amount(), delay, stamp);
    }

    /** Reads the eight bytes that end with the number. There always are eight, since the time comes first. */
    private long unsigned(int bytes) {
        int end = in.position() + bytes;
        in.position(end);
        return in.getLong(end - Long.BYTES) & ((1L << (bytes * Byte.SIZE)) - 1);
    }

    private long whole() {
        return (long) in.getDouble();
    }
}
