package dev.ratelimit.internal.redis;

import dev.ratelimit.internal.store.MicroClock;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of a script. */
record Invocation(Script script, List<byte[]> keys, List<byte[]> arguments) {

    static byte[] timeArgument(@Nullable MicroClock applicationClock) {
        return applicationClock == null ? new byte[0] : text(applicationClock.nowMicros());
    }

    static byte[] text(Object value) {
        return value.toString().getBytes(StandardCharsets.UTF_8);
    }
}
