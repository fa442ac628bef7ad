package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.failure.ProblemException;
import dev.ratelimit.internal.redis.script.Invocation;
import dev.ratelimit.internal.redis.script.RedisKeys;
import dev.ratelimit.internal.redis.script.Script;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Finds a proxy that sends each script to the server of its first key, and says nothing of the other keys. It writes
 * one key, and then looks for it from scripts that have other first keys.
 */
record RoutingProbe(Connection connection, RedisSettings settings) {
    private static final Script ROUTING = Script.of("routing");
    // Two servers pass for one only if all of these land on the same.
    private static final int LOOKS = 24;
    private static final String TAG = "probe";

    /** Throws if the proxy also splits one caller's keys, since no way of calling it is then exact. */
    boolean findsSeveralServers() {
        // A key of its own, since an earlier one may be on another server by now.
        byte[] written = RedisKeys.of(TAG, UUID.randomUUID().toString());
        Connection.await(call(written, written, "write"), settings.backgroundTimeout());
        if (isSeenFromAll(written, name -> RedisKeys.of(name, ""))) {
            return false;
        }
        if (!isSeenFromAll(written, name -> RedisKeys.of(TAG, name))) {
            throw new ProblemException(
                    "HASH_TAGS",
                    "The proxy in front of Redis sends one caller's keys to several servers. Have it route by the part"
                            + " of a key that is in braces, as twemproxy does with hash_tag: \"{}\".",
                    null);
        }
        return true;
    }

    /** The names are random, since some proxies hash similar keys to one server. */
    private boolean isSeenFromAll(byte[] written, Function<String, byte[]> firstKey) {
        List<CompletableFuture<byte[]>> looks = connection.inOneWrite(() -> Stream.generate(UUID::randomUUID)
                .limit(LOOKS)
                .map(name -> call(firstKey.apply(name.toString()), written, "read"))
                .toList());
        return looks.stream().allMatch(look -> Connection.await(look, settings.backgroundTimeout())[0] == '1');
    }

    private CompletableFuture<byte[]> call(byte[] firstKey, byte[] written, String action) {
        List<byte[]> arguments = List.of(Invocation.timeArgument(settings.applicationClock()), Invocation.text(action));
        return connection.eval(new Invocation(ROUTING, List.of(firstKey, written), arguments), false);
    }
}
