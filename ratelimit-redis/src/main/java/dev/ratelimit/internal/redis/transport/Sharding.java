package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Whether each script call must keep to one hash tag. A server that hides its shards says so with CROSSSLOT. */
final class Sharding {
    private final boolean mayLearn;
    private volatile boolean sharded;

    Sharding(@Nullable Boolean known) {
        this.mayLearn = known == null;
        this.sharded = Boolean.TRUE.equals(known);
    }

    boolean isSharded() {
        return sharded;
    }

    /** Commands may share a script call if this is the same for their callers. */
    String partitionOf(String caller) {
        return sharded ? caller : "";
    }

    /** Returns true if the error is one that keeping to a tag avoids from now on. */
    boolean learnFrom(String error) {
        boolean crossSlot = mayLearn && error.contains("CROSSSLOT");
        if (crossSlot) {
            sharded = true;
        }
        return crossSlot;
    }

    /** Asks a new connection, so that no request has to find out. Gives true if the server has just said so. */
    boolean learnFrom(Connection connection, RedisSettings settings) {
        if (!mayLearn || sharded) {
            return false;
        }
        List<Call> acrossSlots =
                List.of(Server.probe(Command.Op.ACQUIRE, "probe0"), Server.probe(Command.Op.ACQUIRE, "probe1"));
        Invocation probe = Batch.of(acrossSlots, settings.applicationClock()).invocation();
        try {
            Connection.await(connection.eval(probe, false), settings.backgroundTimeout());
            return false;
        } catch (StoreUnavailableException e) {
            if (!learnFrom(Connection.rootMessage(e))) {
                throw e;
            }
            return true;
        }
    }
}
