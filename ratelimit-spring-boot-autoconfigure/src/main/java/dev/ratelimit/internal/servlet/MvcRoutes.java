package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.UnreachableRoutes;
import dev.ratelimit.internal.rule.Route;
import jakarta.servlet.ServletContext;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.beans.factory.ListableBeanFactory;
import org.springframework.core.io.Resource;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.servlet.DispatcherServlet;
import org.springframework.web.servlet.HandlerMapping;
import org.springframework.web.servlet.function.support.RouterFunctionMapping;
import org.springframework.web.servlet.handler.AbstractHandlerMapping;
import org.springframework.web.servlet.handler.AbstractUrlHandlerMapping;
import org.springframework.web.servlet.mvc.method.RequestMappingInfo;
import org.springframework.web.servlet.mvc.method.RequestMappingInfoHandlerMapping;
import org.springframework.web.servlet.resource.ResourceHttpRequestHandler;

/** Reads from Spring MVC and the container what the application serves. */
public final class MvcRoutes {

    private final ListableBeanFactory beans;

    public MvcRoutes(ListableBeanFactory beans) {
        this.beans = beans;
    }

    private <T> Stream<T> mappings(Class<T> type) {
        return beans.getBeanProvider(HandlerMapping.class).stream()
                .filter(type::isInstance)
                .map(type::cast);
    }

    @SuppressWarnings("removal") // Applications on Spring 6 still match with it.
    public boolean ignoresCase() {
        return mappings(AbstractHandlerMapping.class)
                .anyMatch(mapping -> mapping.getPatternParser() != null
                        ? !mapping.getPatternParser().isCaseSensitive()
                        : mapping.getPathMatcher().match("/a", "/A"));
    }

    public UnreachableRoutes unreachableIn(ServletContext container) {
        List<Route> served = new ArrayList<>();
        List<String> prefixes = new ArrayList<>(List.of(""));
        container
                .getServletRegistrations()
                .values()
                .forEach(servlet -> servlet.getMappings().stream()
                        .filter(mapping -> !mapping.equals("/"))
                        .forEach(mapping -> {
                            if (DispatcherServlet.class.getName().equals(servlet.getClassName())) {
                                prefixes.add(mapping.replace("/*", ""));
                            } else {
                                served.add(new Route(
                                        null, mapping.startsWith("*") ? "/**" : mapping.replace("/*", "/**")));
                            }
                        }));
        handlerRoutes()
                .forEach(route ->
                        prefixes.forEach(prefix -> served.add(new Route(route.method(), prefix + route.pattern()))));
        if (WebSecurityBridge.PRESENT) {
            served.addAll(UnreachableRoutes.OF_SPRING_SECURITY);
        }
        boolean hasOpaqueRoutes =
                mappings(RouterFunctionMapping.class).anyMatch(mapping -> mapping.getRouterFunction() != null);
        List<Resource> folders = mappings(AbstractUrlHandlerMapping.class)
                .flatMap(mapping -> Stream.ofNullable(mapping.getHandlerMap().get("/**")))
                .flatMap(handler -> handler instanceof ResourceHttpRequestHandler files
                        ? files.getLocations().stream()
                        : Stream.empty())
                .toList();
        return new UnreachableRoutes(
                served,
                container.getContextPath(),
                ignoresCase(),
                route ->
                        hasOpaqueRoutes || folders.stream().anyMatch(folder -> UnreachableRoutes.holds(folder, route)));
    }

    /** Boot's handler for static files takes every path, and so says nothing. */
    private Stream<Route> handlerRoutes() {
        return Stream.concat(
                mappings(RequestMappingInfoHandlerMapping.class)
                        .flatMap(mapping -> mapping.getHandlerMethods().keySet().stream())
                        .flatMap(MvcRoutes::routesOf),
                mappings(AbstractUrlHandlerMapping.class)
                        .flatMap(mapping -> mapping.getHandlerMap().entrySet().stream())
                        .filter(entry -> !(entry.getKey().equals("/**")
                                && entry.getValue() instanceof ResourceHttpRequestHandler))
                        .map(entry -> new Route(null, entry.getKey())));
    }

    private static Stream<Route> routesOf(RequestMappingInfo info) {
        Set<RequestMethod> methods = info.getMethodsCondition().getMethods();
        return info.getPatternValues().stream()
                .flatMap(pattern -> methods.isEmpty()
                        ? Stream.of(new Route(null, pattern))
                        : methods.stream().map(method -> new Route(method.name(), pattern)));
    }
}
