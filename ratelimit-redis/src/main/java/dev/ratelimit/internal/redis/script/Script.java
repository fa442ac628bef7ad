package dev.ratelimit.internal.redis.script;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/** A Lua script, joined from resource files. Each replies with one string. */
public record Script(String source, String sha) {

    static final Script PLAIN_BUCKETS = of("arithmetic expiry refill plain-buckets");
    static final Script PLAIN_SLOTS = of("arithmetic expiry entries slots plain-slots");
    static final Script SHARED_BUCKETS =
            of("arithmetic expiry refill token-bucket entries contention fair-rate shared-buckets");
    static final Script COMMANDS = of(
            "arithmetic expiry refill token-bucket fixed-window sliding-window sliding-log"
                    + " leaky-bucket entries slots in-flight ban contention fair-rate fair-slots counter-format counter commands");
    static final Script RECORDS = of("expiry counter-format records");

    /** Those that no probe runs. Each takes the time and a list of commands, which may be empty. */
    public static final List<Script> UNPROBED = List.of(PLAIN_SLOTS, SHARED_BUCKETS);

    /** Takes the files' names, between spaces. */
    public static Script of(String files) {
        String text = Stream.of(("clock " + files).split(" ")).map(Script::read).collect(Collectors.joining());
        return new Script(text, RedisScript.of(text).getSha1());
    }

    private static String read(String file) {
        try {
            return new ClassPathResource("/dev/ratelimit/lua/" + file + ".lua", Script.class)
                    .getContentAsString(StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
