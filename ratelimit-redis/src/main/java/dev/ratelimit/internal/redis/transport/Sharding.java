package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Whether each script call must keep to one hash tag. A server that hides its shards says so with CROSSSLOT, and a
 * proxy is probed.
 */
final class Sharding {
    private static final String CROSS_SLOT = "CROSSSLOT";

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
        boolean crossSlot = mayLearn && error.contains(CROSS_SLOT);
        if (crossSlot) {
            sharded = true;
        }
        return crossSlot;
    }

    /** Asks a new connection, so that no request has to find out. */
    void learnFrom(Connection connection, RedisSettings settings) {
        if (mayLearn
                && !sharded
                && (hasSlots(connection, settings) || new RoutingProbe(connection, settings).findsSeveralServers())) {
            sharded = true;
        }
    }

    static boolean hasSlots(Connection connection, RedisSettings settings) {
        List<Call> acrossSlots =
                List.of(Server.probe(Command.Op.ACQUIRE, "probe0"), Server.probe(Command.Op.ACQUIRE, "probe1"));
        Invocation probe = Batch.of(acrossSlots, settings.applicationClock()).invocation();
        try {
            Connection.await(connection.eval(probe, false), settings.backgroundTimeout());
            return false;
        } catch (StoreUnavailableException e) {
            if (!Connection.rootMessage(e).contains(CROSS_SLOT)) {
                throw e;
            }
            return true;
        }
    }
}
