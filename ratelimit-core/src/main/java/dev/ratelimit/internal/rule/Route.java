package dev.ratelimit.internal.rule;

import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/**
 * One entry of {@code match} or {@code except}.
 *
 * @param method null for any of HTTP's, or else one of those or a protocol
 */
public record Route(@Nullable String method, String pattern) {

    public static final List<String> METHODS =
            List.of("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE");
    public static final String GRPC = "GRPC";
    public static final String STOMP = "STOMP";

    /** The values that the key source {@code method} can have. */
    public static final List<String> METHOD_KEYS =
            List.of("GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "OTHER", GRPC, STOMP);

    private static final Pattern FORM = Pattern.compile("(?:([A-Za-z]+)\\s+)?(/\\S*)");

    public static Route parse(String text) {
        Matcher parts = FORM.matcher(text.strip());
        if (!parts.matches()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not a route.",
                    "Write one path pattern that starts with /, with or without one method: /api/**, POST /login or GRPC /shop.Orders/*.");
        }
        Route typed =
                new Route(parts.group(1) == null ? null : parts.group(1).toUpperCase(Locale.ROOT), parts.group(2));
        return parts.group(1) == null || typed.isBeyondHttp()
                ? typed
                : new Route(httpMethod(parts.group(1)), parts.group(2));
    }

    public boolean isBeyondHttp() {
        return GRPC.equals(method) || STOMP.equals(method);
    }

    public static String httpMethod(String text) {
        String method = text.strip().toUpperCase(Locale.ROOT);
        if (!METHODS.contains(method)) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not an HTTP method.", "Use one of " + METHODS + ".");
        }
        return method;
    }

    public boolean covers(String requestMethod) {
        return method == null
                || (method.equals(requestMethod) && !isBeyondHttp())
                || (method.equals("GET") && requestMethod.equals("HEAD"));
    }

    @Override
    public String toString() {
        return method == null ? pattern : method + " " + pattern;
    }

    public List<String> segments() {
        return List.of(StringUtils.tokenizeToStringArray(pattern, "/"));
    }
}
