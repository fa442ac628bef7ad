package dev.ratelimit.internal.http;

import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.rule.Route;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.PathContainer;
import org.springframework.util.CollectionUtils;
import org.springframework.util.StringUtils;

/** The key sources of an HTTP request. Each web stack says how to read the request itself. */
public interface HttpCaller extends CallerContext {
    /**
     * Where a request goes.
     *
     * @param pattern null if it reaches no handler
     * @param gatewayRoute the route's id, if a gateway takes it
     */
    record Handler(
            @Nullable String pattern,
            Map<?, ?> variables,
            @Nullable String gatewayRoute) {
        public static final Handler NONE = new Handler(null, Map.of(), null);
    }

    ClientAddresses addresses();

    @Override
    String method();

    Peer peer();

    List<List<PathContainer>> spellings();

    @Nullable
    String user();

    default @Nullable String claim(KeySource source) {
        return CallerContext.super.valueOf(source);
    }

    @Nullable
    String header(String name);

    @Nullable
    String parameter(String name);

    /** Each of the header's lines. */
    List<String> headers(String name);

    /** As {@link FormFields#boundTo}, from the query and the form. Null if they can't be read. */
    @Nullable
    List<String> parameters(String name);

    default @Nullable List<String> claimValues(KeySource source) {
        return CallerContext.super.valuesOf(source);
    }

    /** The values of a POST's field that a login could read. */
    List<String> formValues(String name);

    default List<String> loginNamesInForm(KeySource source) {
        return method().equals("POST")
                ? formValues(source.loginField()).stream()
                        .filter(StringUtils::hasText)
                        .toList()
                : List.of();
    }

    /**
     * All login names that the request gives, in its form and in HTTP Basic. The limiter can't know which one the
     * application checks.
     */
    default List<String> loginNames(KeySource source) {
        String basic = BasicCredentials.nameIn(header(HttpHeaders.AUTHORIZATION));
        return Stream.concat(
                        loginNamesInForm(source).stream(),
                        Stream.ofNullable(basic).filter(StringUtils::hasText))
                .toList();
    }

    Handler handler();

    @Nullable
    String resolve(String beanName);

    @Override
    default @Nullable String valueOf(KeySource source) {
        return switch (source.type()) {
            case IP -> addresses().keyOf(Objects.requireNonNullElseGet(address(), () -> peer().address()));
            case USER -> user();
            case HEADER -> header(source.name());
            case PARAM -> parameter(source.name());
            case PATH -> Objects.toString(handler().variables().get(source.name()), null);
            case ROUTE -> {
                Handler handler = handler();
                yield routeKey(method(), handler.pattern(), handler.gatewayRoute());
            }
            case METHOD -> methodKey(method());
            case BEAN -> fromBean(source.name());
            case CLAIM -> claim(source);
            case LOGIN_NAME -> CollectionUtils.firstElement(loginNames(source));
            case GLOBAL -> null;
        };
    }

    @Override
    default @Nullable List<String> valuesOf(KeySource source) {
        return switch (source.type()) {
            case HEADER -> headers(source.name());
            case PARAM -> parameters(source.name());
            case LOGIN_NAME -> loginNames(source);
            case CLAIM -> claimValues(source);
            default -> CallerContext.super.valuesOf(source);
        };
    }

    @Override
    default @Nullable String address() {
        return addresses().of(peer());
    }

    @Override
    default List<List<String>> paths() {
        return spellings().stream()
                .map(forms -> forms.stream().map(PathContainer::value).toList())
                .toList();
    }

    /** Paths that reach no handler are one route, or each made-up path would bring a new allowance. */
    static String routeKey(String method, @Nullable String pattern, @Nullable String gatewayRoute) {
        return gatewayRoute != null ? gatewayRoute : methodKey(method) + " " + Objects.requireNonNullElse(pattern, "");
    }

    /** All unknown methods count as one, or each made-up method would bring a new allowance. */
    private static String methodKey(String method) {
        return method.equals("HEAD") ? "GET" : Route.METHODS.contains(method) ? method : "OTHER";
    }

    private @Nullable String fromBean(String name) {
        try {
            return resolve(name);
        } catch (RuntimeException e) {
            throw new IllegalStateException("The KeyResolver '" + name + "' failed: " + e.getMessage(), e);
        }
    }
}
