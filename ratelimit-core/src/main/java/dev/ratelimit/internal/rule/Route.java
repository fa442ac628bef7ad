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
 * @param method null for any
 */
public record Route(@Nullable String method, String pattern) {

    public static final List<String> METHODS =
            List.of("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE");
    private static final Pattern FORM = Pattern.compile("(?:([A-Za-z]+)\\s+)?(/\\S*)");

    public static Route parse(String text) {
        Matcher parts = FORM.matcher(text.strip());
        if (!parts.matches()) {
            throw new InvalidSettingException(
                    Text.quote(text) + " is not a route.",
                    "Write one path pattern that starts with /, with or without one method: /api/** or POST /login.");
        }
        return new Route(parts.group(1) == null ? null : httpMethod(parts.group(1)), parts.group(2));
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
        return method == null || method.equals(requestMethod) || (method.equals("GET") && requestMethod.equals("HEAD"));
    }

    @Override
    public String toString() {
        return method == null ? pattern : method + " " + pattern;
    }

    public List<String> segments() {
        return List.of(StringUtils.tokenizeToStringArray(pattern, "/"));
    }
}
