package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.Route;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rule.Text;
import dev.ratelimit.internal.rule.Warnings;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.core.io.Resource;

/**
 * Warns of routes in rules that no request of this application can match, since they would silently limit nobody.
 *
 * @param folders those of static files
 * @param hasOpaqueRoutes whether something that lists no patterns may serve any route
 */
public record UnreachableRoutes(
        List<Route> handlers,
        List<Resource> folders,
        boolean hasOpaqueRoutes,
        String contextPath,
        boolean ignoresCase) {
    private static final int MAX_SHOWN = 20;

    /** What Spring Security's filters answer, with no handler. */
    public static final List<Route> OF_SPRING_SECURITY = Stream.of(
                    "/login/**",
                    "/logout",
                    "/oauth2/**",
                    "/saml2/**",
                    "/ott/**",
                    "/webauthn/**",
                    "/connect/**",
                    "/userinfo",
                    "/.well-known/**")
            .map(pattern -> new Route(null, pattern))
            .toList();

    private record Served(Route route, List<String> segments) {}

    /** Whether a folder of static files has what the route begins with. */
    private static boolean holds(Resource folder, Route route) {
        try {
            return folder.createRelative(route.segments().stream()
                            .takeWhile(HandlerPaths::isLiteral)
                            .collect(Collectors.joining("/")))
                    .exists();
        } catch (IOException e) {
            return false;
        }
    }

    public void warnOf(Collection<Rule> rules, Warnings warnings) {
        List<Served> served = handlers.stream()
                .map(route -> new Served(route, route.segments()))
                .toList();
        List<String> complaints = rules.stream()
                .flatMap(rule ->
                        rule.httpMatch().stream().flatMap(route -> Stream.ofNullable(complaint(rule, route, served))))
                .limit(MAX_SHOWN)
                .toList();
        warnings.replace("the routes", complaints);
    }

    private @Nullable String complaint(Rule rule, Route route, List<Served> served) {
        String start = "ratelimit.rules." + rule.name() + ".match: " + Text.quote(route.toString());
        String pattern = route.pattern();
        boolean prefixed = !contextPath.isEmpty() && (pattern + "/").startsWith(contextPath + "/");
        // A catch-all handler would hide the mistake, so only one that spells the prefix out counts.
        if (prefixed && handlers.stream().noneMatch(each -> (each.pattern() + "/").startsWith(contextPath + "/"))) {
            Route inside = new Route(
                    route.method(),
                    pattern.length() == contextPath.length() ? "/" : pattern.substring(contextPath.length()));
            return start + " begins with the context path, but patterns are matched inside it. Write "
                    + Text.quote(inside.toString()) + ".";
        }
        List<String> segments = route.segments();
        List<Route> onPath = served.stream()
                .filter(each -> HandlerPaths.overlap(segments, each.segments(), ignoresCase))
                .map(Served::route)
                .toList();
        List<Route> posts =
                onPath.stream().filter(handler -> handler.covers("POST")).toList();
        if (rule.runsAfterSecurity()
                && !rule.count().isOfFailures()
                && route.covers("POST")
                && !hasOpaqueRoutes
                && !posts.isEmpty()
                && OF_SPRING_SECURITY.containsAll(posts)) {
            return start
                    + " is answered by Spring Security, and the rule runs only after that. Write a key that needs no"
                    + " login, such as ip or [login-name, ip].";
        }
        // A login is answered by a filter, which has no pattern to show.
        if (rule.count().isOfFailures()
                || onPath.stream()
                        .anyMatch(handler -> handler.method() == null
                                || route.covers(handler.method())
                                || (route.method() != null && handler.covers(route.method())))
                || hasOpaqueRoutes
                || folders.stream().anyMatch(folder -> holds(folder, route))) {
            return null;
        }
        if (!onPath.isEmpty()) {
            return start + " fits no handler for that method. Write one of "
                    + onPath.stream().limit(3).toList() + ".";
        }
        boolean fitsBelow = served.stream()
                .anyMatch(each -> HandlerPaths.overlap(
                        Stream.concat(segments.stream(), Stream.of("**")).toList(), each.segments(), ignoresCase));
        return start + " fits no handler, so it limits nothing unless a filter serves that path. "
                + (fitsBelow
                        ? "To cover the paths below it, write "
                                + Text.quote(route.toString().replaceAll("/\\*?$", "") + "/**") + "."
                        : "Check it against the handler's mapping.");
    }
}
