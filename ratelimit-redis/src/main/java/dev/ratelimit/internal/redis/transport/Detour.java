package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Call;

/**
 * How a call that a server has turned away goes on.
 *
 * @param asking whether it follows an ASK redirection, to a server that is importing its slot
 * @param alone whether it shares a script call with no other, whose keys may be on the other side of a migration
 */
record Detour(boolean asking, boolean alone, long sinceNanos) {
    static Detour of(Call call) {
        return call.detour() instanceof Detour known ? known : new Detour(false, false, System.nanoTime());
    }

    static void keepAlone(Call call) {
        call.detour(new Detour(false, true, of(call).sinceNanos));
    }

    static void send(Call call, Shard target, boolean asking) {
        call.detour(new Detour(asking, of(call).alone, of(call).sinceNanos));
        target.send(call);
    }
}
