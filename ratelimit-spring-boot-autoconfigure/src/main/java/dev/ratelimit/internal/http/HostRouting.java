package dev.ratelimit.internal.http;

import dev.ratelimit.internal.rule.Route;
import java.util.List;

/**
 * What rules need to know of how the application routes requests.
 *
 * @param probes the routes of health checks
 * @param ownEndpoints the routes of the limiter's own endpoints, each with all that is below it
 */
public record HostRouting(boolean ignoresCase, List<Route> probes, List<Route> ownEndpoints) {}
