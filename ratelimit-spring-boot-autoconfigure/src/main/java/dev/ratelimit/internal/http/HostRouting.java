package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.Route;
import java.util.List;

/**
 * What rules need to know of how the application routes requests.
 *
 * @param probes the routes of health checks and of the limiter's own endpoint
 */
public record HostRouting(boolean ignoresCase, List<Route> probes) {}
