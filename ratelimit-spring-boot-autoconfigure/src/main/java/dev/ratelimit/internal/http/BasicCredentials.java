package dev.ratelimit.internal.http;

import java.nio.charset.StandardCharsets;
import java.util.Base64;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/** Reads HTTP Basic as leniently as Spring Security does, or a guess that it accepts could pass unseen. */
public final class BasicCredentials {
    private static final String SCHEME = "Basic";

    private BasicCredentials() {}

    public static @Nullable String nameIn(@Nullable String authorization) {
        String header = authorization == null ? "" : authorization.trim();
        if (!StringUtils.startsWithIgnoreCase(header, SCHEME) || header.length() == SCHEME.length()) {
            return null;
        }
        try {
            // Spring Security skips whatever one character follows the scheme.
            byte[] decoded = Base64.getDecoder()
                    .decode(header.substring(SCHEME.length() + 1).trim());
            String pair = new String(decoded, StandardCharsets.UTF_8);
            return pair.indexOf(':') < 0 ? null : pair.substring(0, pair.indexOf(':'));
        } catch (IllegalArgumentException notBase64) {
            return null;
        }
    }
}
