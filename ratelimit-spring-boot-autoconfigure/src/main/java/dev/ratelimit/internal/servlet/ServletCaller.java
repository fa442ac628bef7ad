package dev.ratelimit.internal.servlet;

import dev.ratelimit.PrincipalKeyResolver;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.FormFields;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.web.KeyResolver;
import jakarta.servlet.http.HttpServletRequest;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.http.server.PathContainer;
import org.springframework.web.util.WebUtils;

/** The key sources of a servlet request. */
record ServletCaller(HttpServletRequest request, @Nullable ReplayedForm form, ServletOrigins origins)
        implements HttpCaller {
    @Override
    public String method() {
        return request.getMethod();
    }

    @Override
    public List<List<PathContainer>> spellings() {
        return ServletPath.of(request).spellings();
    }

    @Override
    public ClientAddresses addresses() {
        return origins.addresses();
    }

    @Override
    public Peer peer() {
        return ServletPeers.of(request);
    }

    @Override
    public @Nullable String user() {
        String user = Principals.user();
        Principal principal = user == null ? request.getUserPrincipal() : null;
        return principal == null ? user : principal.getName();
    }

    @Override
    public @Nullable String header(String name) {
        return request.getHeader(name);
    }

    @Override
    public List<String> headers(String name) {
        List<String> lines = Collections.list(request.getHeaders(name));
        // A filter's wrapper may have changed only one of the two methods.
        String first = header(name);
        if (first != null && !lines.contains(first)) {
            lines.add(first);
        }
        return lines;
    }

    private HttpServletRequest withForm() throws IOException {
        if (form != null) {
            form.buffer();
        }
        // Until Spring MVC has the request, the current one may be the container's own, which can't see the buffered
        // form.
        return form == null || WebUtils.getNativeRequest(request, ReplayedForm.class) != null ? request : form;
    }

    @Override
    public @Nullable List<String> parameters(String name) {
        Map<String, List<String>> fields = new LinkedHashMap<>();
        try {
            withForm().getParameterMap().forEach((field, values) -> fields.put(field, Arrays.asList(values)));
        } catch (IOException | RuntimeException malformed) {
            return null;
        }
        return FormFields.boundTo(name, fields);
    }

    @Override
    public @Nullable String parameter(String name) {
        try {
            return withForm().getParameter(name);
        } catch (IOException | RuntimeException malformed) {
            // The container refuses all parameters over one bad one, but only to a handler that asks for any.
            List<String> values = FormFields.of(request.getQueryString(), StandardCharsets.UTF_8)
                    .get(name);
            return values != null ? values.get(0) : form == null ? null : form.field(name);
        }
    }

    @Override
    public List<String> formValues(String name) {
        String value = parameter(name);
        return value == null ? List.of() : List.of(value);
    }

    @Override
    public HttpCaller.Handler handler() {
        return origins.handlers().handlerOf(request);
    }

    @Override
    public @Nullable String resolve(String beanName) {
        Object bean = origins.beans().getBean(beanName);
        if (bean instanceof PrincipalKeyResolver resolver) {
            Principal principal = Optional.ofNullable(Principals.current()).orElseGet(request::getUserPrincipal);
            return principal == null ? null : resolver.resolve(principal);
        }
        return ((KeyResolver) bean).resolve(request);
    }
}
