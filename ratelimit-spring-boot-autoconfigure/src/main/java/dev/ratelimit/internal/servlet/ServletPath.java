package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.http.HttpPath;
import jakarta.servlet.http.HttpServletRequest;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.util.StringUtils;
import org.springframework.web.util.UriUtils;

/** A servlet request's path, with the parts that the container has cut it into. */
record ServletPath(
        String method,
        String uri,
        String context,
        String servletPath,
        @Nullable String pathInfo) implements HttpPath {
    static ServletPath of(HttpServletRequest request) {
        return new ServletPath(
                request.getMethod(),
                request.getRequestURI(),
                request.getContextPath(),
                request.getServletPath(),
                request.getPathInfo());
    }

    /** Spring MVC routes on the path as sent, and the container on its normal form. A rule must hold for both. */
    @Override
    public List<List<PathContainer>> spellings() {
        String sent = uri.startsWith(context) ? uri.substring(context.length()) : uri;

        String prefix = pathInfo == null ? "" : servletPath;
        String normal = pathInfo == null ? servletPath : prefix + pathInfo;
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
