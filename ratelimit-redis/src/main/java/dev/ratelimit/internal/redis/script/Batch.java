package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Commands that go to Redis as one script call. */
public interface Batch {
    /** With no clock, the script reads the server's. Record accesses share a batch only with one another. */
    static Batch of(List<Call> calls, @Nullable MicroClock applicationClock) {
        return calls.get(0).command().op() == Command.Op.RECORD
                ? new RecordBatch(calls, applicationClock)
                : new CommandBatch(calls, applicationClock);
    }

    Invocation invocation();

    /** Completes each call with its part of the reply. */
    void complete(byte[] reply);
}
