package dev.ratelimit.internal.webflux;

import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.springframework.http.server.PathContainer;
import org.springframework.http.server.reactive.ServerHttpRequest;
import org.springframework.web.util.UriUtils;

/** The ways in which a request's path may be read by whatever serves it. */
final class ReactivePaths {

    private ReactivePaths() {}

    /** WebFlux routes on the path as sent. A back end behind a gateway may route on its normal form. */
    static List<List<PathContainer>> of(ServerHttpRequest request) {
        PathContainer sent = request.getPath().pathWithinApplication();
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
