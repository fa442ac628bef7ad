package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Commands that go to Redis as one script call. */
public interface Batch {
    /** A command, and who waits for its answer. */
    interface Member {
        Command command();

        boolean complete(List<Reading> readings);

        boolean completeExceptionally(Throwable failure);
    }

    /** With no clock, the script reads the server's. */
    static Batch of(List<? extends Member> members, @Nullable MicroClock applicationClock) {
        for (Member member : members) {
            if (!PlainBucketBatch.takes(member.command())) {
                return new CommandBatch(members, applicationClock);
            }
        }
        return new PlainBucketBatch(members, applicationClock);
    }

    Invocation invocation();

    /** Completes each member with its part of the reply. */
    void complete(byte[] reply);
}
