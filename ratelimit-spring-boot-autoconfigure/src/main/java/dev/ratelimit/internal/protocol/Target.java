package dev.ratelimit.internal.protocol;

import dev.ratelimit.internal.rule.Route;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.util.AntPathMatcher;
import org.springframework.util.PathMatcher;

/**
 * The gRPC method or STOMP destination that a call names.
 *
 * @param protocol as {@code match} spells it
 * @param spellings all under which it reaches its handler
 * @param matcher the one by which the application finds that handler
 */
public record Target(String protocol, List<String> spellings, PathMatcher matcher) {

    public static final PathMatcher ANT = new AntPathMatcher();

    /** The pattern's variables, or null if it doesn't match. Ant's comes second, so that {@code /app/**} holds under any separator. */
    @Nullable
    Map<String, String> match(Route route, String spelling) {
        if (!protocol.equals(route.method())) {
            return null;
        }
        PathMatcher paths = matcher.match(route.pattern(), spelling) ? matcher : ANT;
        return paths.match(route.pattern(), spelling)
                ? paths.extractUriTemplateVariables(route.pattern(), spelling)
                : null;
    }
}
