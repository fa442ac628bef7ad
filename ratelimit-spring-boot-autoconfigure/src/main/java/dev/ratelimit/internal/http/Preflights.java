package dev.ratelimit.internal.http;

import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells a browser's CORS preflight, which is free, from a request that is dressed as one and may be logged in. */
public final class Preflights {
    private static final Pattern CREDENTIAL =
            Pattern.compile("(?i)auth(?!ority)|cookie|key|token|secret|passw|credential|session|signature|jwt");

    private Preflights() {}

    /** A browser sends a preflight with no body, no cookie and none of the page's headers. */
    public static boolean carriesCredentials(Collection<String> headerNames, @Nullable String query, long length) {
        return length > 0
                || headerNames.stream().anyMatch("Transfer-Encoding"::equalsIgnoreCase)
                || Stream.concat(headerNames.stream(), FormFields.of(query, StandardCharsets.UTF_8).keySet().stream())
                        .anyMatch(name -> CREDENTIAL.matcher(name).find());
    }
}
