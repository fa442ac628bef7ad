package dev.ratelimit.internal.servlet;

import jakarta.servlet.http.HttpServletRequest;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/** The ways in which a request's path may be read by whatever serves it. */
final class ServletPaths {

    private ServletPaths() {}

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
