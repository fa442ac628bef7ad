package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.UnreachableRoutes;
import dev.ratelimit.internal.rule.Route;
import jakarta.servlet.ServletContext;
import jakarta.servlet.ServletRegistration;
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
public record MvcRoutes(ListableBeanFactory beans) {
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
        for (ServletRegistration servlet : container.getServletRegistrations().values()) {
            for (String mapping : servlet.getMappings()) {
                if (mapping.equals("/")) {
                    continue;
                }
                if (DispatcherServlet.class.getName().equals(servlet.getClassName())) {
                    prefixes.add(mapping.replace("/*", ""));
                } else {
                    served.add(new Route(null, mapping.startsWith("*") ? "/**" : mapping.replace("/*", "/**")));
                }
            }
        }
        List<Route> handlers = new ArrayList<>();
        List<Resource> folders = new ArrayList<>();
        mappings(RequestMappingInfoHandlerMapping.class)
                .flatMap(mapping -> mapping.getHandlerMethods().keySet().stream())
                .flatMap(MvcRoutes::routesOf)
                .forEach(handlers::add);
        mappings(AbstractUrlHandlerMapping.class)
                .forEach(mapping -> mapping.getHandlerMap().forEach((pattern, handler) -> {
                    // Boot's handler for static files takes every path, and so says nothing.
                    if (pattern.equals("/**") && handler instanceof ResourceHttpRequestHandler files) {
                        folders.addAll(files.getLocations());
                    } else {
                        handlers.add(new Route(null, pattern));
                    }
                }));
        handlers.forEach(route ->
                prefixes.forEach(prefix -> served.add(new Route(route.method(), prefix + route.pattern()))));
        if (WebSecurityBridge.PRESENT) {
            served.addAll(UnreachableRoutes.OF_SPRING_SECURITY);
        }
        boolean hasOpaqueRoutes =
                mappings(RouterFunctionMapping.class).anyMatch(mapping -> mapping.getRouterFunction() != null);
        return new UnreachableRoutes(served, folders, hasOpaqueRoutes, container.getContextPath(), ignoresCase());
    }

    private static Stream<Route> routesOf(RequestMappingInfo info) {
        Set<RequestMethod> methods = info.getMethodsCondition().getMethods();
        return info.getPatternValues().stream()
                .flatMap(pattern -> methods.isEmpty()
                        ? Stream.of(new Route(null, pattern))
                        : methods.stream().map(method -> new Route(method.name(), pattern)));
    }
}
