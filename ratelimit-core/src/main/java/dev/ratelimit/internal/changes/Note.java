package dev.ratelimit.internal.changes;

import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Who made a change, and why.
 *
 * @param name the caller's, or empty if it is not revealed
 */
public record Note(String name, String reason, String author) {

    public static final Note NONE = new Note("", "", "");

    String stored() {
        return join(List.of(name, reason, author));
    }

    /** Format 1 has no author. */
    static Note read(String stored) {
        List<String> texts = split(stored);
        return new Note(texts.get(0), texts.size() > 1 ? texts.get(1) : "", texts.size() > 2 ? texts.get(2) : "");
    }

    /** Makes one word of any texts. Part of the stored format. */
    static String join(List<String> texts) {
        return texts.stream()
                .map(text -> URLEncoder.encode(text, StandardCharsets.UTF_8))
                .collect(Collectors.joining(","));
    }

    static List<String> split(String word) {
        return Stream.of(word.split(",", -1))
                .map(text -> URLDecoder.decode(text, StandardCharsets.UTF_8))
                .toList();
    }
}
