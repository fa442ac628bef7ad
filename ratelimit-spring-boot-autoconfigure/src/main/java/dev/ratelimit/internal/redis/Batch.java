package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.store.MicroClock;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Calls that go to Redis as one script call. */
interface Batch {
    /** With no clock, the script reads the server's. */
    static Batch of(List<Call> calls, @Nullable MicroClock applicationClock) {
        for (Call call : calls) {
            if (!PlainBucketBatch.takes(call.command())) {
                return new CommandBatch(calls, applicationClock);
            }
        }
        return new PlainBucketBatch(calls, applicationClock);
    }

    Invocation invocation();

    /** Completes each call with its part of the reply. */
    void complete(byte[] reply);
}
