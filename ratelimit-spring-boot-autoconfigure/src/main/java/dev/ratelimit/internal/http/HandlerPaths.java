package dev.ratelimit.internal.http;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringTokenizer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.util.ConcurrentReferenceHashMap;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/** Spells a request's path as its handler's pattern does, whatever spelling the application let through to it. */
public final class HandlerPaths {
    private static final Pattern WILDCARD = Pattern.compile("[*?{]");
    // It has one entry for each of the application's patterns, at most.
    private static final Map<String, List<Segment>> SEGMENTS = new ConcurrentReferenceHashMap<>();

    /** One segment of a pattern. {@code literal} is as a client would send it, and null for a wildcard. */
    private record Segment(@Nullable String literal, boolean isRest) {}

    private HandlerPaths() {}

    /** {@code /API//Orders/A7/} under {@code /api/orders/{id}} is {@code /api/orders/A7}. */
    static String spell(String pattern, String path) {
        if (pattern.equals(path)) {
            return path;
        }
        StringBuilder spelled = new StringBuilder(path.length());
        StringTokenizer sent = new StringTokenizer(path, "/");
        for (Segment segment : SEGMENTS.computeIfAbsent(pattern, HandlerPaths::segmentsOf)) {
            if (segment.isRest()) {
                while (sent.hasMoreTokens()) {
                    spelled.append('/').append(sent.nextToken());
                }
                break;
            }
            String own = sent.hasMoreTokens() ? sent.nextToken() : "";
            spelled.append('/').append(Objects.requireNonNullElse(segment.literal(), own));
        }
        return (spelled.isEmpty() || pattern.endsWith("/") ? spelled.append('/') : spelled).toString();
    }

    private static List<Segment> segmentsOf(String pattern) {
        return Stream.of(StringUtils.tokenizeToStringArray(pattern, "/"))
                .map(text -> new Segment(
                        isLiteral(text) ? UriUtils.encodePathSegment(text, StandardCharsets.UTF_8) : null,
                        isRest(text)))
                .toList();
    }

    /** Whether some path could match both patterns. Two wildcards are taken to have something in common. */
    public static boolean overlap(List<String> one, List<String> other, boolean ignoresCase) {
        for (int i = 0; i < Math.max(one.size(), other.size()); i++) {
            if ((i < one.size() && isRest(one.get(i))) || (i < other.size() && isRest(other.get(i)))) {
                return true;
            }
            if (i >= one.size() || i >= other.size()) {
                return false;
            }
            boolean same = ignoresCase
                    ? one.get(i).equalsIgnoreCase(other.get(i))
                    : one.get(i).equals(other.get(i));
            if (!same && isLiteral(one.get(i)) && isLiteral(other.get(i))) {
                return false;
            }
        }
        return true;
    }

    public static boolean isLiteral(String segment) {
        return !WILDCARD.matcher(segment).find();
    }

    private static boolean isRest(String segment) {
        return segment.equals("**") || segment.startsWith("{*");
    }
}
