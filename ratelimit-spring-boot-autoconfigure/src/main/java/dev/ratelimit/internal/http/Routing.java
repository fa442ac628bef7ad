package dev.ratelimit.internal.http;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;

/**
 * The rules that a request has matched, from the filter on to each handler that it is dispatched to.
 *
 * @param spellings the ways to read the path, as {@link RouteIndex#matches} takes them
 * @param plainPath a handler with this very pattern needs no second look; null if any does
 */
public record Routing(
        RouteIndex index,
        String method,
        String uri,
        List<List<PathContainer>> spellings,
        @Nullable String plainPath,
        List<RouteIndex.Match> beforeSecurity,
        List<RouteIndex.Match> afterSecurity,
        List<RouteIndex.Match> atHandlers) {

    public static Routing of(RouteIndex index, String method, String uri, List<List<PathContainer>> spellings) {
        List<RouteIndex.Match> before = index.matches(method, spellings, true);
        List<RouteIndex.Match> after = new ArrayList<>(0);
        before.removeIf(match -> match.target().runsAfterSecurity() && after.add(match));
        List<PathContainer> forms = spellings.get(0);
        boolean isAtOwnEndpoint = before.isEmpty()
                ? !after.isEmpty() && after.get(0).isAtOwnEndpoint()
                : before.get(0).isAtOwnEndpoint();
        String plainPath = isAtOwnEndpoint || index.isProbe(method, spellings)
                ? null
                : forms.get(forms.size() - 1).value();
        return new Routing(index, method, uri, spellings, plainPath, before, after, List.of());
    }

    public boolean isOf(String otherMethod, String otherUri) {
        return uri.equals(otherUri) && method.equals(otherMethod);
    }

    /**
     * The rules that name the request's handler though the filter didn't match them: the application routes more
     * leniently than a pattern reads, or changed the path or the method on the way.
     */
    List<RouteIndex.Match> missedAt(
            @Nullable String pattern,
            String methodNow,
            List<List<PathContainer>> now,
            boolean unchanged,
            boolean forwarded) {
        List<PathContainer> forms = now.get(0);
        PathContainer inServlet = forms.get(forms.size() - 1);
        PathContainer spelled = pattern == null || pattern.equals(inServlet.value())
                ? inServlet
                : HandlerPaths.spell(pattern, inServlet);
        if (unchanged && spelled.value().equals(plainPath)) {
            return List.of();
        }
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
                .filter(match -> !(forwarded && index.excepts(match.rule(), method, spellings)))
                .toList();
    }

    Routing with(List<RouteIndex.Match> missed) {
        List<RouteIndex.Match> all =
                Stream.concat(atHandlers.stream(), missed.stream()).toList();
        return new Routing(index, method, uri, spellings, plainPath, beforeSecurity, afterSecurity, all);
    }
}
