package dev.ratelimit.internal.webflux;

import dev.ratelimit.internal.http.UnreachableRoutes;
import dev.ratelimit.internal.rule.Route;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.io.Resource;
import org.springframework.web.bind.annotation.RequestMethod;
import org.springframework.web.reactive.HandlerMapping;
import org.springframework.web.reactive.function.server.support.RouterFunctionMapping;
import org.springframework.web.reactive.handler.AbstractHandlerMapping;
import org.springframework.web.reactive.handler.AbstractUrlHandlerMapping;
import org.springframework.web.reactive.resource.ResourceWebHandler;
import org.springframework.web.reactive.result.method.RequestMappingInfoHandlerMapping;
import org.springframework.web.util.pattern.PathPattern;

/** Reads from WebFlux what the application serves. */
public final class WebFluxRoutes {
    private final List<HandlerMapping> mappings;

    public WebFluxRoutes(BeanFactory beans) {
        this.mappings = beans.getBeanProvider(HandlerMapping.class).stream().toList();
    }

    private <T> Stream<T> mappings(Class<T> type) {
        return mappings.stream().filter(type::isInstance).map(type::cast);
    }

    public boolean ignoresCase() {
        return mappings(AbstractHandlerMapping.class)
                .anyMatch(mapping -> !mapping.getPathPatternParser().isCaseSensitive());
    }

    public UnreachableRoutes unreachable(String basePath) {
        List<Route> served =
                new ArrayList<>(ReactiveLogins.WEB_SECURITY ? UnreachableRoutes.OF_SPRING_SECURITY : List.of());
        List<Resource> folders = new ArrayList<>();
        mappings(RequestMappingInfoHandlerMapping.class)
                .flatMap(mapping -> mapping.getHandlerMethods().keySet().stream())
                .forEach(info -> {
                    Set<RequestMethod> methods = info.getMethodsCondition().getMethods();
                    for (PathPattern pattern : info.getPatternsCondition().getPatterns()) {
                        (methods.isEmpty()
                                        ? Route.METHODS.stream()
                                        : methods.stream().map(RequestMethod::name))
                                .forEach(method -> served.add(new Route(method, pattern.getPatternString())));
                    }
                });
        mappings(AbstractUrlHandlerMapping.class)
                .forEach(mapping -> mapping.getHandlerMap().forEach((pattern, handler) -> {
                    // Boot's handler for static files takes every path, and so says nothing.
                    if (handler instanceof ResourceWebHandler files
                            && pattern.getPatternString().equals("/**")) {
                        folders.addAll(files.getLocations());
                    } else {
                        served.add(new Route(null, pattern.getPatternString()));
                    }
                }));
        // Router functions and a gateway's routes list no patterns.
        boolean hasOpaqueRoutes = mappings.stream()
                .anyMatch(mapping -> mapping instanceof RouterFunctionMapping functions
                        ? functions.getRouterFunction() != null
                        : !(mapping instanceof RequestMappingInfoHandlerMapping
                                || mapping instanceof AbstractUrlHandlerMapping
                                || mapping.getClass().getSimpleName().startsWith("Empty")));
        return new UnreachableRoutes(served, folders, hasOpaqueRoutes, basePath, ignoresCase());
    }
}
