package dev.ratelimit.internal.fairness.wiring;

import dev.ratelimit.internal.fairness.Sharing;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.rule.Route;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.springframework.http.server.PathContainer;
import org.springframework.web.util.pattern.PathPattern;

/** The routes of one priority. */
public record PriorityRoutes(Map<Route, PathPattern> patterns) implements Sharing.RouteTest {

    public static Sharing.RouteTest of(List<Route> routes) {
        return new PriorityRoutes(
                routes.stream().distinct().collect(Collectors.toMap(route -> route, RouteIndex::compile)));
    }

    @Override
    public boolean covers(String method, String path) {
        PathContainer parsed = PathContainer.parsePath(path);
        for (Map.Entry<Route, PathPattern> each : patterns.entrySet()) {
            if (each.getKey().covers(method) && each.getValue().matches(parsed)) {
                return true;
            }
        }
        return false;
    }
}
