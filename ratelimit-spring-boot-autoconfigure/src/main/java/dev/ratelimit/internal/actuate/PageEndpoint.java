package dev.ratelimit.internal.actuate;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.boot.actuate.endpoint.Access;
import org.springframework.boot.actuate.endpoint.EndpointAccessResolver;
import org.springframework.boot.actuate.endpoint.EndpointId;
import org.springframework.boot.actuate.endpoint.annotation.ReadOperation;
import org.springframework.boot.actuate.endpoint.annotation.Selector;
import org.springframework.boot.actuate.endpoint.web.PathMappedEndpoints;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.core.io.ClassPathResource;
import org.springframework.core.io.Resource;
import org.springframework.lang.Nullable;
import org.springframework.util.MimeType;

/** {@code /actuator/ratelimitpage} with its files and views. Each web stack adds {@code session}, since it keeps the CSRF token in its own way. */
@SuppressWarnings("deprecation") // Boot 3 takes a parameter as optional only with Spring's own Nullable.
public abstract class PageEndpoint {

    static final String ID = "ratelimitpage";
    /** The limiter's endpoints. */
    static final List<String> IDS = List.of("ratelimit", CallersEndpoint.ID, RulesEndpoint.ID, ID);

    private static final String FOLDER = "dev/ratelimit/page/";
    private static final Pattern FILE = Pattern.compile("[a-z]+(?:-[a-z]+)*\\.(js|css)");

    private final BeanFactory beans;
    private final PageViews views;

    PageEndpoint(BeanFactory beans, PageViews views) {
        this.beans = beans;
        this.views = views;
    }

    private @Nullable String pathOf(String id) {
        return beans.getBean(PathMappedEndpoints.class).getRootPath(EndpointId.of(id));
    }

    /** Its links are relative, so that it works under any prefix and on any port. */
    @ReadOperation(produces = "text/html;charset=UTF-8")
    public String page() throws IOException {
        String root = requireNonNull(pathOf(ID));
        return pageUnder(root.substring(root.lastIndexOf('/') + 1));
    }

    /** The same with a trailing slash, which only such a selector matches. */
    @ReadOperation(produces = "text/html;charset=UTF-8")
    public WebEndpointResponse<String> pageWithSlash(@Selector(match = Selector.Match.ALL_REMAINING) String... rest)
            throws IOException {
        return String.join("", rest).isEmpty()
                ? new WebEndpointResponse<>(pageUnder("."))
                : new WebEndpointResponse<>(WebEndpointResponse.STATUS_NOT_FOUND);
    }

    private static String pageUnder(String folder) throws IOException {
        return new ClassPathResource(FOLDER + "index.html", PageEndpoint.class.getClassLoader())
                .getContentAsString(StandardCharsets.UTF_8)
                .replace("@ROOT@", folder);
    }

    /** {@code views/VIEW/PART}. Boot gives an operation no other way to read its query than by parameters. */
    @ReadOperation
    public WebEndpointResponse<Map<String, Object>> view(
            @Selector String folder,
            @Selector String view,
            @Selector String part,
            @Nullable String window,
            @Nullable String rule,
            @Nullable String caller,
            @Nullable String plan,
            @Nullable String filter,
            @Nullable String next,
            @Nullable String by,
            @Nullable String action,
            @Nullable String limit,
            @Nullable String settings,
            @Nullable String restore,
            @Nullable String expiresIn,
            @Nullable String expiresAt,
            @Nullable String id,
            @Nullable String units) {
        PageViews.Query query = new PageViews.Query(
                window, rule, caller, plan, filter, next, by, action, limit, settings, restore, expiresIn, expiresAt,
                id, units);
        return Answers.of(() -> views.read(view, part, query, endpoint -> pathOf(endpoint) != null));
    }

    @ReadOperation(produces = {"text/javascript", "text/css"})
    public WebEndpointResponse<Resource> file(@Selector String folder, @Selector String name) {
        Matcher form = FILE.matcher(name);
        Resource file =
                form.matches() ? new ClassPathResource(FOLDER + name, PageEndpoint.class.getClassLoader()) : null;
        return file == null || !file.exists()
                ? new WebEndpointResponse<>(WebEndpointResponse.STATUS_NOT_FOUND)
                : new WebEndpointResponse<>(
                        file, MimeType.valueOf(form.group(1).equals("js") ? "text/javascript" : "text/css"));
    }

    /** {@code csrf} is the header that a change must have, if any. */
    final WebEndpointResponse<Map<String, Object>> session(String what, Map<String, String> csrf) {
        if (!what.equals("session")) {
            return new WebEndpointResponse<>(WebEndpointResponse.STATUS_NOT_FOUND);
        }
        Map<String, String> paths = new TreeMap<>();
        IDS.forEach(id -> paths.computeIfAbsent(id, this::pathOf));
        List<String> writable = paths.keySet().stream()
                .filter(id -> beans.getBean(EndpointAccessResolver.class).accessFor(EndpointId.of(id), Access.READ_ONLY)
                        == Access.UNRESTRICTED)
                .toList();
        return new WebEndpointResponse<>(Map.of("paths", paths, "writable", writable, "csrf", csrf));
    }
}
