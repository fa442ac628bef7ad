package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.batch.Server;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import dev.ratelimit.internal.store.Backend;
import dev.ratelimit.internal.store.Call;
import dev.ratelimit.internal.store.StoreUnavailableException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** Runs commands as Lua, on the server that has the caller's slot. */
public record RedisBackend(Topology topology, RedisSettings settings, Runnable releaseResources)
        implements Backend, Service {

    @Override
    public void start() {
        topology.start();
    }

    /** Waits for the first attempt to connect and load the script, so that the first request goes to Redis. */
    public RedisBackend awaitFirstAttempt() {
        Server.awaitAtStartUp(topology.firstAttempt());
        return this;
    }

    public boolean isDegraded() {
        return topology.isDegraded();
    }

    @Override
    public boolean isBusy(Caller caller) {
        Shard shard = topology.shardOf(caller.digest());
        return shard != null && shard.isBusy();
    }

    @Override
    public String partitionOf(Caller caller) {
        return partitionOf(caller.digest());
    }

    public String partitionOf(String tag) {
        return topology.sharding().partitionOf(tag);
    }

    @Override
    public void submit(Call call) {
        Shard shard = topology.shardOf(call.command().caller().digest());
        if (shard != null) {
            shard.submit(call);
        } else {
            call.completeExceptionally(unowned());
        }
    }

    /** Runs a background script on keys that share one tag. The time goes first in ARGV. */
    public CompletableFuture<String> evalAsync(Script script, String tag, List<String> keyNames, List<?> arguments) {
        List<byte[]> keys =
                keyNames.stream().map(name -> RedisKeys.of(tag, name)).toList();
        return eval(script, tag, keys, arguments).thenApply(reply -> new String(reply, StandardCharsets.UTF_8));
    }

    /** The same on whole keys, which are of the tag's partition. */
    public CompletableFuture<byte[]> eval(Script script, String tag, List<byte[]> keys, List<?> arguments) {
        Shard shard = topology.shardOf(tag);
        if (shard == null) {
            return CompletableFuture.failedFuture(unowned());
        }
        List<byte[]> values = new ArrayList<>();
        values.add(Invocation.timeArgument(settings.applicationClock()));
        arguments.forEach(argument -> values.add(argument instanceof byte[] bytes ? bytes : Invocation.text(argument)));
        return shard.eval(new Invocation(script, keys, values));
    }

    public String evalText(Script script, String tag, List<String> keyNames, List<?> arguments) {
        return await(evalAsync(script, tag, keyNames, arguments), tag);
    }

    public <T> T await(CompletableFuture<T> reply, String tag) {
        try {
            return Connection.await(reply, settings.backgroundTimeout());
        } catch (StoreUnavailableException e) {
            Optional.ofNullable(topology.shardOf(tag)).ifPresent(Shard::probeSoon);
            throw e;
        }
    }

    @Override
    public void close() {
        topology.close();
        releaseResources.run();
    }

    private static StoreUnavailableException unowned() {
        return new StoreUnavailableException("No server is known for the slot", null);
    }
}
