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

/** Where the actuator serves health checks and the limiter's own endpoints on the application's port. */
public final class ProbeRoutes {
    private static final EndpointId HEALTH = EndpointId.of("health");

    private ProbeRoutes() {}

    public static List<Route> of(BeanFactory beans, Environment environment) {
        PathMappedEndpoints endpoints =
                beans.getBeanProvider(PathMappedEndpoints.class).getIfUnique();
        if (endpoints == null) {
            return List.of();
        }
        List<Route> routes = new ArrayList<>();
        endpoints
                .getAdditionalPaths(WebServerNamespace.SERVER, HEALTH)
                .forEach(path -> routes.add(new Route("GET", path)));
        if (ManagementPortType.get(environment) == ManagementPortType.SAME) {
            Stream.ofNullable(endpoints.getPath(HEALTH)).forEach(path -> routes.add(new Route("GET", path + "/**")));
            PageEndpoint.IDS.stream()
                    .flatMap(id -> Stream.ofNullable(endpoints.getPath(EndpointId.of(id))))
                    .forEach(path -> routes.add(new Route(null, path + "/**")));
        }
        return routes;
    }
}
