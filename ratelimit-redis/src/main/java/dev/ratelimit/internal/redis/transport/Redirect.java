package dev.ratelimit.internal.redis.transport;

import dev.ratelimit.internal.store.Call;

/**
 * How a call goes on after a server has redirected it.
 *
 * @param asking whether it follows an ASK redirection, to a server that is importing its slot
 * @param alone whether it shares a script call with no other, whose keys may be on the other side of a migration
 */
record Redirect(boolean asking, boolean alone, long sinceNanos) {
    static Redirect of(Call call) {
        return call.redirect() instanceof Redirect known ? known : new Redirect(false, false, System.nanoTime());
    }

    static void keepAlone(Call call) {
        call.redirect(new Redirect(false, true, of(call).sinceNanos));
    }

    static void send(Call call, Shard target, boolean asking) {
        call.redirect(new Redirect(asking, of(call).alone, of(call).sinceNanos));
        target.send(call);
    }
}
