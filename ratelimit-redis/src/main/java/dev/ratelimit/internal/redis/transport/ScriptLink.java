package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.batch.Link;
import dev.ratelimit.internal.redis.script.Batch;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.time.MicroClock;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Runs batches as script calls on one connection. */
record ScriptLink(
        Connection connection,
        Connector connector,
        Sharding sharding,
        @Nullable MicroClock applicationClock) implements Link {
    @Override
    public List<Link.Part<?>> send(List<Call> batch) {
        Object first = groupOf(batch.get(0));
        for (int i = 1; i < batch.size(); i++) {
            if (!groupOf(batch.get(i)).equals(first)) {
                Collection<List<Call>> groups = batch.stream()
                        .collect(Collectors.groupingBy(this::groupOf))
                        .values();
                return connection.inOneWrite(
                        () -> groups.stream().<Link.Part<?>>map(this::eval).toList());
            }
        }
        return List.of(eval(batch));
    }

    /** One script can't span shards, and records have a script of their own. */
    private Object groupOf(Call call) {
        String own = sharding.partitionOf(call.command().caller().digest());
        String partition = call.command().op() == Command.Op.RECORD ? own + " records" : own;
        return !(call.redirect() instanceof Redirect redirect)
                ? partition
                : redirect.alone() ? call : redirect.asking() ? List.of(partition) : partition;
    }

    private Link.Part<byte[]> eval(List<Call> calls) {
        Batch script = Batch.of(calls, applicationClock);
        boolean asking = calls.get(0).redirect() instanceof Redirect redirect && redirect.asking();
        return new Link.Part<>(calls, connection.eval(script.invocation(), asking), script::complete);
    }

    @Override
    public @Nullable String fault() {
        return connector.hasMoved(connection) ? "the master has changed" : null;
    }

    @Override
    public boolean wasClosed() {
        return !connection.isOpen();
    }

    @Override
    public void close() {
        connection.close();
    }
}
