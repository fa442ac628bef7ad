package dev.ratelimit.internal.http;

import java.net.URLDecoder;
import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringTokenizer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatusCode;
import org.springframework.web.server.ResponseStatusException;

/** Reads a query or a form. A field that is malformed is left out, and takes no other with it. */
public final class FormFields {
    /** The largest form that the limiter reads itself. */
    public static final int MAX_FORM_BYTES = 1 << 20;

    private static final int MAX_FIELDS = 10_000;
    private static final Pattern BROKEN_ESCAPE = Pattern.compile("%(?!\\p{XDigit}{2})");

    private FormFields() {}

    /**
     * The values of all fields that Spring may bind to this name. It also takes {@code Mode}, {@code mode[]},
     * {@code mode[0]} and the default {@code !mode} for {@code mode}. Null if there are so many that some went unread.
     */
    public static @Nullable List<String> boundTo(String name, Map<String, List<String>> fields) {
        List<String> found = new ArrayList<>(1);
        int count = 0;
        for (Map.Entry<String, List<String>> field : fields.entrySet()) {
            String typed = field.getKey();
            int start = typed.startsWith("!") ? 1 : 0;
            int end = start + name.length();
            if (typed.equals(name)
                    || (typed.regionMatches(true, start, name, 0, name.length())
                            && (typed.length() == end || typed.charAt(end) == '['))) {
                field.getValue().forEach(value -> found.add(Objects.requireNonNullElse(value, "")));
            }
            count += field.getValue().size();
        }
        return count >= MAX_FIELDS ? null : found;
    }

    public static ResponseStatusException tooLong() {
        return new ResponseStatusException(
                HttpStatusCode.valueOf(413), "The form is over " + MAX_FORM_BYTES + " bytes");
    }

    public static Map<String, List<String>> of(@Nullable String text, Charset charset) {
        Map<String, List<String>> fields = new LinkedHashMap<>();
        StringTokenizer pairs = new StringTokenizer(Objects.requireNonNullElse(text, ""), "&");
        for (int read = 0; read < MAX_FIELDS && pairs.hasMoreTokens(); read++) {
            String pair = pairs.nextToken();
            String[] sides = pair.split("=", 2);
            if (!BROKEN_ESCAPE.matcher(pair).find()) {
                fields.computeIfAbsent(URLDecoder.decode(sides[0], charset), name -> new ArrayList<>(1))
                        .add(sides.length < 2 ? "" : URLDecoder.decode(sides[1], charset));
            }
        }
        return fields;
    }
}
