package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The key sources of a call that is not one of HTTP. It is bound to no thread.
 *
 * @param protocol as {@code match} spells it
 * @param target the service and method, or the destination
 * @param connection gives the address and the login, and what follows from them
 * @param variables those of the pattern that has matched
 */
public record ProtocolCaller(
        String protocol,
        String target,
        CallerContext connection,
        Function<String, @Nullable String> headers,
        Map<String, String> variables)
        implements CallerContext {

    ProtocolCaller with(Map<String, String> matched) {
        return new ProtocolCaller(protocol, target, connection, headers, matched);
    }

    @Override
    public @Nullable String valueOf(KeySource source) {
        return switch (source.type()) {
            case IP, USER, CLAIM, BEAN -> connection.valueOf(source);
            case HEADER -> headers.apply(source.name());
            case PATH -> variables.get(source.name());
            case ROUTE -> protocol + " " + target;
            case METHOD -> protocol;
            case PARAM, LOGIN_NAME, GLOBAL -> null;
        };
    }

    @Override
    public @Nullable String address() {
        return connection.address();
    }

    @Override
    public Set<String> authorities() {
        return connection.authorities();
    }

    /** The record's own would show the caller. */
    @Override
    public String toString() {
        return "A caller over " + protocol;
    }
}
