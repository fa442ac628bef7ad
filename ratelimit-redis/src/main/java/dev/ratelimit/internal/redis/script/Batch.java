package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Commands that go to Redis as one script call. */
public interface Batch {
    /** With no clock, the script reads the server's. Record accesses share a batch only with one another. */
    static Batch of(List<Call> calls, @Nullable MicroClock applicationClock) {
        if (calls.get(0).command().op() == Command.Op.RECORD) {
            return new RecordBatch(calls, applicationClock);
        }
        if (all(calls, PlainBucketBatch::takes)) {
            return PlainBucketBatch.of(calls, applicationClock);
        }
        if (all(calls, PlainSlotBatch::takes)) {
            return new PlainSlotBatch(calls, applicationClock);
        }
        if (all(calls, SharedBucketBatch::takes)) {
            return new SharedBucketBatch(calls, applicationClock);
        }
        return new CommandBatch(calls, applicationClock);
    }

    private static boolean all(List<Call> calls, Predicate<Command> fits) {
        for (Call call : calls) {
            if (!fits.test(call.command())) {
                return false;
            }
        }
        return true;
    }

    Invocation invocation();

    /** Completes each call with its part of the reply. */
    void complete(byte[] reply);
}
