package dev.ratelimit.internal.stomp;

import dev.ratelimit.internal.protocol.Target;
import dev.ratelimit.internal.rule.Route;
import java.util.List;
import org.springframework.messaging.simp.annotation.support.SimpAnnotationMethodMessageHandler;
import org.springframework.util.PathMatcher;
import org.springframework.util.StringUtils;

/** Reads a destination as the application's {@code @MessageMapping} methods do, so that no other spelling passes uncounted. */
final class Destinations {
    private Destinations() {}

    static Target of(String destination, SimpAnnotationMethodMessageHandler handlers) {
        PathMatcher matcher = handlers.getPathMatcher();
        // A matcher tells its settings only by what it does.
        String separator = matcher.combine("a", "a").replace("a", "");
        boolean trims = matcher.match("a", " a");
        // Spring cuts the prefix off, and leaves its last slash only where slashes separate.
        int kept = separator.equals("/") ? 1 : 0;
        List<String> prefixes = handlers.getDestinationPrefixes().stream().toList();
        int start = prefixes.stream()
                .filter(destination::startsWith)
                .findFirst()
                .map(prefix -> prefix.length() - kept)
                .orElse(0);
        String rest = destination.substring(start);
        String words = String.join(separator, StringUtils.tokenizeToStringArray(rest, separator, trims, true));
        String lookup = (rest.startsWith(separator) ? separator : "")
                + words
                + (rest.endsWith(separator) && !words.isEmpty() ? separator : "");
        List<String> spellings = start > 0 && prefixes.size() > 1 && isMapped(lookup, handlers)
                ? prefixes.stream()
                        .map(prefix -> prefix.substring(0, prefix.length() - kept) + lookup)
                        .toList()
                : List.of(destination.substring(0, start) + lookup);
        return new Target(Route.STOMP, spellings, matcher);
    }

    /** Such a destination reaches the same method under every prefix. */
    private static boolean isMapped(String lookup, SimpAnnotationMethodMessageHandler handlers) {
        return handlers.getHandlerMethods().keySet().stream()
                .flatMap(mapping -> mapping.getDestinationConditions().getPatterns().stream())
                .anyMatch(pattern -> handlers.getPathMatcher().match(pattern, lookup));
    }
}
