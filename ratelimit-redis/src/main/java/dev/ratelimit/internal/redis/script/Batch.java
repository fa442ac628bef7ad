package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.function.Predicate;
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
        if (all(members, PlainBucketBatch::takes)) {
            return new PlainBucketBatch(members, applicationClock);
        }
        if (all(members, PlainSlotBatch::takes)) {
            return new PlainSlotBatch(members, applicationClock);
        }
        if (all(members, SharedBucketBatch::takes)) {
            return new SharedBucketBatch(members, applicationClock);
        }
        return new CommandBatch(members, applicationClock);
    }

    private static boolean all(List<? extends Member> members, Predicate<Command> fits) {
        for (Member member : members) {
            if (!fits.test(member.command())) {
                return false;
            }
        }
        return true;
    }

    Invocation invocation();

    /** Completes each member with its part of the reply. */
    void complete(byte[] reply);
}
