package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.HttpPath;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.web.util.UriUtils;

/**
 * A WebFlux request's path.
 *
 * @param sent its part within the application
 */
record ReactivePath(String method, String uri, PathContainer sent) implements HttpPath {
    static ReactivePath of(ServerHttpRequest request) {
        return new ReactivePath(
                request.getMethod().name(),
                request.getPath().value(),
                request.getPath().pathWithinApplication());
    }

    /** WebFlux routes on the path as sent. A back end behind a gateway may route on its normal form. */
    @Override
    public List<List<PathContainer>> spellings() {
        String text = sent.value();
        if (!text.contains("//") && !text.contains("/.") && text.indexOf('%') < 0) {
            return List.of(List.of(sent));
        }
        Deque<String> segments = new ArrayDeque<>();
        for (PathContainer.Element element : sent.elements()) {
            String segment = element instanceof PathContainer.PathSegment named ? named.valueToMatch() : "";
            if (segment.equals("..")) {
                segments.pollLast();
            } else if (!segment.isEmpty() && !segment.equals(".")) {
                segments.add(UriUtils.encodePathSegment(segment, StandardCharsets.UTF_8));
            }
        }
        String end = text.endsWith("/") && !segments.isEmpty() ? "/" : "";
        return List.of(List.of(sent), List.of(PathContainer.parsePath("/" + String.join("/", segments) + end)));
    }
}
