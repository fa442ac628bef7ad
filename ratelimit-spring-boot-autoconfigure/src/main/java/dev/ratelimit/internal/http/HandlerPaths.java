package dev.ratelimit.internal.http;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/** Spells a request's path as its handler's pattern does, whatever spelling the application let through to it. */
public final class HandlerPaths {
    private static final Pattern WILDCARD = Pattern.compile("[*?{]");

    private HandlerPaths() {}

    /** {@code /API//Orders/A7/} under {@code /api/orders/{id}} is {@code /api/orders/A7}. */
    public static PathContainer spell(String pattern, PathContainer path) {
        List<String> sent = path.elements().stream()
                .filter(PathContainer.PathSegment.class::isInstance)
                .map(PathContainer.Element::value)
                .toList();
        StringBuilder spelled = new StringBuilder();
        String[] segments = StringUtils.tokenizeToStringArray(pattern, "/");
        for (int i = 0; i < segments.length; i++) {
            if (isRest(segments[i])) {
                sent.stream().skip(i).forEach(segment -> spelled.append('/').append(segment));
                break;
            }
            spelled.append('/')
                    .append(
                            isLiteral(segments[i])
                                    ? UriUtils.encodePathSegment(segments[i], StandardCharsets.UTF_8)
                                    : i < sent.size() ? sent.get(i) : "");
        }
        return PathContainer.parsePath(spelled.isEmpty() || pattern.endsWith("/") ? spelled + "/" : spelled.toString());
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
