package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** One Redis server. */
abstract class Shard extends Server<ScriptLink> {
    private final Connector connector;
    private final RedisSettings settings;
    private final Sharding sharding;
    private volatile int probeSlot;
    private volatile String probeTag = "probe";

    Shard(String name, Connector connector, RedisSettings settings, Sharding sharding, int probeSlot) {
        super(name, settings.server());
        this.connector = connector;
        this.settings = settings;
        this.sharding = sharding;
        this.probeSlot = probeSlot;
    }

    /** Names a slot that this server owns. */
    void probeAt(int slot) {
        probeSlot = slot;
    }

    /** Runs a background script outside the batches. Its failure says nothing about the server. */
    CompletableFuture<byte[]> eval(Invocation invocation) {
        return link().thenCompose(link -> link.connection().eval(invocation, false));
    }

    @Override
    protected boolean redirect(List<Call> calls, Throwable failure) {
        return takeOver(calls, Connection.rootMessage(failure));
    }

    /** Sends on the calls that the server turned away with this error. Returns false if it is of another kind. */
    abstract boolean takeOver(List<Call> calls, String error);

    public Sharding sharding() {
        return sharding;
    }

    @Override
    protected ScriptLink connect() {
        Connection connection = connector.connect();
        try {
            sharding.learnFrom(connection, settings);
            // These probes load the classes and the script, so that no request has to. The last one must be answered
            // within a request's timeout.
            call(connection, probeCall(Command.Op.TOUCH), false);
            call(connection, probeCall(Command.Op.ACQUIRE), false);
            call(connection, probeCall(Command.Op.ACQUIRE), true);
            return new ScriptLink(connection, connector, sharding, settings.applicationClock());
        } catch (RuntimeException e) {
            connection.close();
            throw e;
        }
    }

    private Invocation probeCall(Command.Op op) {
        return Batch.of(List.of(probe(op, probeCaller())), settings.applicationClock())
                .invocation();
    }

    private void call(Connection connection, Invocation invocation, boolean asARequest) {
        CompletableFuture<byte[]> reply = connection.eval(invocation, false);
        if (asARequest) {
            settings.server().timeouts().limit(reply);
        }
        try {
            Connection.await(reply, settings.backgroundTimeout().multipliedBy(asARequest ? 2 : 1));
        } catch (StoreUnavailableException e) {
            if (!redirect(List.of(), e)) {
                throw e;
            }
        }
    }

    @Override
    protected String probeCaller() {
        int slot = probeSlot;
        if (RedisKeys.slotOf(probeTag) != slot) {
            probeTag = RedisKeys.probeTag(slot);
        }
        return probeTag;
    }
}
