package dev.ratelimit.internal.rulebook;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;

/**
 * What an operator has said of an override or an entry of the access list.
 *
 * @param name the caller's, or empty if it is not revealed
 */
public record Note(String name, String reason) {

    public static final Note NONE = new Note("", "");

    /** One word. Part of the stored format. */
    String stored() {
        return URLEncoder.encode(name, StandardCharsets.UTF_8) + ","
                + URLEncoder.encode(reason, StandardCharsets.UTF_8);
    }

    static Note read(String stored) {
        String[] parts = stored.split(",", 2);
        return new Note(
                URLDecoder.decode(parts[0], StandardCharsets.UTF_8),
                URLDecoder.decode(parts[1], StandardCharsets.UTF_8));
    }
}
