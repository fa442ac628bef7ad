package dev.ratelimit.internal.redis.script;

import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.store.Bucket.Kind;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.core.io.ClassPathResource;
import org.springframework.data.redis.core.script.RedisScript;

/**
 * A Lua script, which replies with one string. Redis has no modules, so a line {@code --include NAME} stands for the
 * text of that file.
 */
public record Script(String source, String sha) {
    private static final Pattern INCLUDE = Pattern.compile("^--include (.+)$", Pattern.MULTILINE);

    static final Script COMMANDS = ofSource(read("commands").replace("--algorithms", algorithms()));
    static final Script RECORDS = of("records");

    public static Script of(String file) {
        return ofSource(read(file));
    }

    private static Script ofSource(String body) {
        String source = read("clock") + body;
        return new Script(source, RedisScript.of(source).getSha1());
    }

    /** Each kind of bucket has a file that is named after it. */
    private static String algorithms() {
        return Stream.of(Kind.values())
                .filter(kind -> kind != Kind.RECORD)
                .map(kind -> "if kind == " + CommandBatch.code(kind) + " then\n"
                        + read(kind == Kind.MARKS ? "in-flight" : Text.spell(kind)))
                .collect(Collectors.joining("else", "", "end"));
    }

    private static String read(String file) {
        try {
            String text = new ClassPathResource("/dev/ratelimit/lua/" + file + ".lua", Script.class)
                    .getContentAsString(StandardCharsets.UTF_8);
            return INCLUDE.matcher(text).replaceAll(line -> Matcher.quoteReplacement(read(line.group(1))));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
