package dev.ratelimit.testing;

import io.lettuce.core.ClientOptions;
import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisURI;
import io.lettuce.core.api.StatefulRedisConnection;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.NestedMultiOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.CommandType;
import io.lettuce.core.protocol.ProtocolVersion;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Sends one command on a connection of its own. Bytes are read as Latin-1, so stored values come back whole. */
public record RedisCli(String url) {
    private static final StringCodec CODEC = new StringCodec(StandardCharsets.ISO_8859_1);
    private static final RedisClient CLIENT = RedisClient.create();

    static {
        CLIENT.setOptions(ClientOptions.builder()
                .autoReconnect(false)
                .protocolVersion(ProtocolVersion.RESP2)
                .build());
    }

    public List<Object> list(String command, Object... arguments) {
        RedisURI uri = RedisURI.create(url);
        uri.setTimeout(Duration.ofSeconds(20));
        try (StatefulRedisConnection<String, String> connection = CLIENT.connect(CODEC, uri)) {
            CommandArgs<String, String> args = new CommandArgs<>(CODEC);
            Stream.of(arguments)
                    .forEach(argument -> args.add(argument.toString().getBytes(StandardCharsets.ISO_8859_1)));
            return connection.sync().dispatch(CommandType.valueOf(command), new NestedMultiOutput<>(CODEC), args);
        }
    }

    public String run(String command, Object... arguments) {
        return list(command, arguments).stream().map(String::valueOf).collect(Collectors.joining(" "));
    }

    public List<String> keys(String pattern) {
        return list("KEYS", pattern).stream().map(String::valueOf).toList();
    }

    /** A number from INFO, by the text in front of it. Zero if there is none. */
    public double info(String label) {
        Matcher value = Pattern.compile("(?m)^" + label + "([\\d.]+)").matcher(run("INFO", "all"));
        return value.find() ? Double.parseDouble(value.group(1)) : 0;
    }

    public long scriptCalls() {
        return (long) info("cmdstat_evalsha:calls=");
    }
}
