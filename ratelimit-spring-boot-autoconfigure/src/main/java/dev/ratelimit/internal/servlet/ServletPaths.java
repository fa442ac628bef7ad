package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.Routing;
import jakarta.servlet.http.HttpServletRequest;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/** The ways in which a request's path may be read by whatever serves it. */
final class ServletPaths {

    private static final int RECENT_PLACES = 256;
    private static final int MAX_RECENT_CHARS = 256;

    /** A cached routing, with the parts of the request that it depends on besides the method and the URI. */
    private record Recent(
            Routing routing,
            String contextPath,
            String servletPath,
            @Nullable String pathInfo) {
        boolean isOf(HttpServletRequest request) {
            return contextPath.equals(request.getContextPath())
                    && servletPath.equals(request.getServletPath())
                    && Objects.equals(pathInfo, request.getPathInfo());
        }
    }

    // Spares a busy path its parsing and matching. Races are harmless: an entry is never changed, and is checked before
    // use.
    private final @Nullable Recent[] recent = new Recent[RECENT_PLACES];

    Routing routingOf(HttpServletRequest request, RouteIndex index) {
        String uri = request.getRequestURI();
        int place = (uri.hashCode() + request.getMethod().length()) & (RECENT_PLACES - 1);
        Recent known = recent[place];
        if (known != null
                && known.routing().index().equals(index)
                && known.routing().isOf(request.getMethod(), uri)
                && known.isOf(request)) {
            return known.routing();
        }
        Routing routing = Routing.of(index, request.getMethod(), uri, of(request));
        if (uri.length() <= MAX_RECENT_CHARS) {
            recent[place] =
                    new Recent(routing, request.getContextPath(), request.getServletPath(), request.getPathInfo());
        }
        return routing;
    }

    /** Spring MVC routes on the path as sent, and the container on its normal form. A rule must hold for both. */
    static List<List<PathContainer>> of(HttpServletRequest request) {
        String uri = request.getRequestURI();
        String context = request.getContextPath();
        String sent = uri.startsWith(context) ? uri.substring(context.length()) : uri;
        String pathInfo = request.getPathInfo();
        String prefix = pathInfo == null ? "" : request.getServletPath();
        String normal = pathInfo == null ? request.getServletPath() : prefix + pathInfo;
        if (normal.isEmpty() || (normal.equals(sent) && sent.indexOf('%') < 0)) {
            return List.of(forms(sent, prefix));
        }
        List<PathContainer> normalForms = forms(UriUtils.encodePath(normal, StandardCharsets.UTF_8), prefix);
        try {
            return List.of(forms(sent, prefix), normalForms);
        } catch (IllegalArgumentException brokenEscape) {
            return List.of(normalForms);
        }
    }

    private static List<PathContainer> forms(String path, String servletPrefix) {
        PathContainer whole = PathContainer.parsePath(path);
        int prefixElements = 2 * StringUtils.countOccurrencesOf(servletPrefix, "/");
        return prefixElements == 0 || prefixElements >= whole.elements().size()
                ? List.of(whole)
                : List.of(whole, whole.subPath(prefixElements));
    }
}
