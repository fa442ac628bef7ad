package dev.ratelimit.internal.http;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;

/**
 * The rules that a request has matched, from the filter on to each handler that it is dispatched to.
 *
 * @param spellings those of the path
 * @param plainPath a handler whose pattern spells the path like this needs no second look; null if any does
 */
public record Routing(
        RouteIndex index,
        HttpPath path,
        List<List<PathContainer>> spellings,
        @Nullable String plainPath,
        List<RouteIndex.Match> beforeSecurity,
        List<RouteIndex.Match> afterSecurity,
        List<RouteIndex.Match> atHandlers) {

    static Routing of(RouteIndex index, HttpPath path) {
        List<List<PathContainer>> spellings = path.spellings();
        List<RouteIndex.Match> before = index.matches(path.method(), spellings, true);
        boolean isAtOwnEndpoint = !before.isEmpty() && before.get(0).isAtOwnEndpoint();
        List<RouteIndex.Match> after = new ArrayList<>(0);
        before.removeIf(match -> match.target().runsAfterSecurity() && after.add(match));
        String plainPath = isAtOwnEndpoint || index.isProbe(path.method(), spellings)
                ? null
                : inServlet(spellings).value();
        return new Routing(index, path, spellings, plainPath, before, after, List.of());
    }

    private static PathContainer inServlet(List<List<PathContainer>> spellings) {
        List<PathContainer> forms = spellings.get(0);
        return forms.get(forms.size() - 1);
    }

    /**
     * The rules that name the request's handler though the filter didn't match them: the application routes more
     * leniently than a pattern reads, or changed the path or the method on the way.
     *
     * @param pattern the handler's
     * @param pathNow asked only if the method or the URI has changed
     */
    List<RouteIndex.Match> missedAt(
            @Nullable String pattern, String methodNow, String uriNow, Supplier<HttpPath> pathNow, boolean forwarded) {
        boolean unchanged = path.uri().equals(uriNow) && path.method().equals(methodNow);
        List<List<PathContainer>> now = unchanged ? spellings : pathNow.get().spellings();
        PathContainer inServlet = inServlet(now);
        String text = pattern == null ? inServlet.value() : HandlerPaths.spell(pattern, inServlet.value());
        if (unchanged && text.equals(plainPath)) {
            return List.of();
        }
        PathContainer spelled = PathContainer.parsePath(text);
        List<PathContainer> forms = now.get(0);
        int prefixElements =
                forms.get(0).elements().size() - inServlet.elements().size();
        List<List<PathContainer>> all = new ArrayList<>(now);
        all.add(
                forms.size() == 1
                        ? List.of(spelled)
                        : List.of(
                                PathContainer.parsePath(
                                        forms.get(0).subPath(0, prefixElements).value() + spelled.value()),
                                spelled));
        Set<String> known = Stream.of(beforeSecurity, afterSecurity, atHandlers)
                .flatMap(List::stream)
                // A request that looked like one for the limiter's own endpoints has reached the application's handler
                // after all. Its rules run again, because the access list and overrides hold there.
                .filter(match -> !match.isAtOwnEndpoint())
                .map(match -> match.rule().name())
                .collect(Collectors.toSet());
        // The actuator's handlers never reach this method, so the request is no probe.
        return index.matches(methodNow, all, false).stream()
                .filter(match -> !known.contains(match.rule().name()))
                .filter(match -> !(forwarded && index.excepts(match.rule(), path.method(), spellings)))
                .toList();
    }

    Routing with(List<RouteIndex.Match> missed) {
        List<RouteIndex.Match> all =
                Stream.concat(atHandlers.stream(), missed.stream()).toList();
        return new Routing(index, path, spellings, plainPath, beforeSecurity, afterSecurity, all);
    }
}
