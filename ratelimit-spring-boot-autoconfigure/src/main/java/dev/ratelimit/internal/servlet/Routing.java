package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.HandlerPaths;
import dev.ratelimit.internal.http.RouteIndex;
import jakarta.servlet.DispatcherType;
import jakarta.servlet.http.HttpServletRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.springframework.http.server.PathContainer;
import org.springframework.web.servlet.HandlerMapping;

/** The rules that one request has matched, from the filter on to each handler that it is dispatched to. */
final class Routing {
    private final RouteIndex index;
    private final String method;
    private final String uri;
    private final List<List<PathContainer>> spellings;
    private final List<RouteIndex.Match> matches;

    Routing(RouteIndex index, HttpServletRequest request) {
        this.index = index;
        this.method = request.getMethod();
        this.uri = request.getRequestURI();
        this.spellings = RequestPaths.of(request);
        this.matches = new ArrayList<>(index.matches(method, spellings, true));
    }

    List<RouteIndex.Match> matches() {
        return matches;
    }

    /**
     * The rules that name the request's handler though the filter didn't match them: the application routes more
     * leniently than a pattern reads, or changed the path or the method on the way.
     */
    List<RouteIndex.Match> missedAt(HttpServletRequest request) {
        String pattern = Objects.toString(request.getAttribute(HandlerMapping.BEST_MATCHING_PATTERN_ATTRIBUTE), null);
        boolean unchanged =
                request.getRequestURI().equals(uri) && request.getMethod().equals(method);
        List<List<PathContainer>> now = unchanged ? spellings : RequestPaths.of(request);
        List<PathContainer> forms = now.get(0);
        PathContainer inServlet = forms.get(forms.size() - 1);
        PathContainer spelled = pattern == null || pattern.equals(inServlet.value())
                ? inServlet
                : HandlerPaths.spell(pattern, inServlet);
        if (unchanged && spelled.value().equals(inServlet.value()) && !index.isProbe(method, now)) {
            return List.of();
        }
        List<List<PathContainer>> all = new ArrayList<>(now);
        all.add(
                forms.size() == 1
                        ? List.of(spelled)
                        : List.of(
                                PathContainer.parsePath(forms.get(0)
                                                .subPath(
                                                        0,
                                                        forms.get(0).elements().size()
                                                                - inServlet
                                                                        .elements()
                                                                        .size())
                                                .value()
                                        + spelled.value()),
                                spelled));
        boolean forwarded = request.getDispatcherType() != DispatcherType.REQUEST;
        // The actuator's handlers don't come by here, so this is no probe.
        List<RouteIndex.Match> missed = index.matches(request.getMethod(), all, false).stream()
                .filter(match -> matches.stream()
                        .noneMatch(
                                known -> known.rule().name().equals(match.rule().name())))
                .filter(match -> !(forwarded && index.excepts(match.rule(), method, spellings)))
                .toList();
        matches.addAll(missed);
        return missed;
    }
}
