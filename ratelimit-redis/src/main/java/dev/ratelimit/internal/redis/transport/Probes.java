package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.time.MicroClock;
import java.time.ZoneOffset;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Commands that test a server. They write, since a replica or a server out of memory answers reads well. */
final class Probes {
    private static final List<Bucket> BUCKET = List.of(LimitBucket.of(
            "",
            "probe",
            Bucket.Kind.TOKEN_BUCKET,
            new Limit(Limit.MAX_COUNT, Limit.MAX_COUNT, Limit.SECOND_MICROS, 0),
            0,
            ZoneOffset.UTC));

    private Probes() {}

    static PendingCommand of(Command.Op op, String tag) {
        return new PendingCommand(Command.on(op, tag, BUCKET, 0));
    }

    /** Gives the script nothing to do. The probe's key only routes the call. */
    static Invocation loading(Script script, Invocation probe) {
        return new Invocation(script, probe.keys(), List.of(probe.arguments().get(0), new byte[0]));
    }

    static Invocation acrossSlots(@Nullable MicroClock applicationClock) {
        return Batch.of(List.of(of(Command.Op.ACQUIRE, "probe0"), of(Command.Op.ACQUIRE, "probe1")), applicationClock)
                .invocation();
    }
}
