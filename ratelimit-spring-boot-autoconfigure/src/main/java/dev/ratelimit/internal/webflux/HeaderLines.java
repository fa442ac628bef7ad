package dev.ratelimit.internal.webflux;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.springframework.http.HttpHeaders;
import org.springframework.util.LinkedCaseInsensitiveMap;

/** Reads and edits {@link HttpHeaders} by those of its methods that are the same in Spring 6 and 7. */
final class HeaderLines {

    private HeaderLines() {}

    static List<String> of(HttpHeaders headers, String name) {
        if (headers.getFirst(name) == null) {
            return List.of();
        }
        List<String> lines = new ArrayList<>(1);
        headers.forEach((each, values) -> {
            if (each.equalsIgnoreCase(name) && lines.isEmpty()) {
                lines.addAll(values);
            }
        });
        return lines;
    }

    static Map<String, List<String>> copy(HttpHeaders headers) {
        Map<String, List<String>> all = new LinkedCaseInsensitiveMap<>();
        headers.forEach((name, values) -> all.put(name, List.copyOf(values)));
        return all;
    }

    static void removeIf(HttpHeaders headers, Predicate<String> name) {
        if (headers.isEmpty()) {
            return;
        }
        Map<String, List<String>> kept = copy(headers);
        if (kept.keySet().removeIf(name)) {
            headers.clear();
            kept.forEach((each, values) -> values.forEach(value -> headers.add(each, value)));
        }
    }
}
