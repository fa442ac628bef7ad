package dev.ratelimit.internal.actuate;

import dev.ratelimit.internal.rule.Route;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.actuate.autoconfigure.web.server.ManagementPortType;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebServerNamespace;
import org.springframework.core.env.Environment;

/** Where the actuator serves health checks and the limiter's own endpoints behind the limiter's filters. */
public final class ProbeRoutes {
    private static final EndpointId HEALTH = EndpointId.of("health");

    private ProbeRoutes() {}

    public static List<Route> ofHealth(BeanFactory beans, Environment environment, boolean isReactive) {
        List<Route> routes = new ArrayList<>();
        beans.getBeanProvider(PathMappedEndpoints.class)
                .ifUnique(endpoints -> endpoints
                        .getAdditionalPaths(WebServerNamespace.SERVER, HEALTH)
                        .forEach(path -> routes.add(new Route("GET", path))));
        pathsOf(List.of(HEALTH.toString()), beans, environment, isReactive)
                .forEach(path -> routes.add(new Route("GET", path + "/**")));
        return routes;
    }

    public static List<Route> ofOwnEndpoints(BeanFactory beans, Environment environment, boolean isReactive) {
        return pathsOf(PageEndpoint.IDS, beans, environment, isReactive)
                .map(path -> new Route(null, path + "/**"))
                .toList();
    }

    private static Stream<String> pathsOf(
            List<String> ids, BeanFactory beans, Environment environment, boolean isReactive) {
        PathMappedEndpoints endpoints =
                beans.getBeanProvider(PathMappedEndpoints.class).getIfUnique();
        // Under WebFlux the application's filters also stand before a management port.
        boolean isFiltered = ManagementPortType.get(environment) == ManagementPortType.SAME || isReactive;
        return endpoints == null || !isFiltered
                ? Stream.empty()
                : ids.stream().flatMap(id -> Stream.ofNullable(endpoints.getPath(EndpointId.of(id))));
    }
}
