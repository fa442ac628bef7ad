package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.time.MicroClock;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One call of a script. */
public record Invocation(Script script, List<byte[]> keys, List<byte[]> arguments) {

    public static byte[] timeArgument(@Nullable MicroClock applicationClock) {
        return applicationClock == null ? new byte[0] : text(applicationClock.nowMicros());
    }

    public static byte[] text(Object value) {
        return value.toString().getBytes(StandardCharsets.UTF_8);
    }
}
