package dev.ratelimit.internal.redis.script;

import java.nio.charset.StandardCharsets;
import org.springframework.data.redis.connection.ClusterSlotHashUtil;

/**
 * Spells keys as {@code rl1:{TAG}NAME}. The 1 is the format version. The tag is a digest, so it holds no braces and
 * keeps all of a caller's keys in one cluster slot.
 */
public final class RedisKeys {

    private RedisKeys() {}

    public static byte[] of(String tag, String name) {
        return ("rl1:{" + tag + "}" + name).getBytes(StandardCharsets.ISO_8859_1);
    }

    public static int slotOf(String tag) {
        return ClusterSlotHashUtil.calculateSlot(tag.getBytes(StandardCharsets.ISO_8859_1));
    }

    /** A tag that falls in the given slot, for probing the server that owns it. */
    public static String probeTag(int slot) {
        int attempt = 0;
        while (slotOf("probe" + attempt) != slot) {
            attempt++;
        }
        return "probe" + attempt;
    }
}
