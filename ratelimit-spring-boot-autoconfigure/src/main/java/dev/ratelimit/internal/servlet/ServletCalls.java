package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.engine.CallContext;
import dev.ratelimit.internal.engine.Principals;
import dev.ratelimit.internal.engine.Visit;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.web.KeyResolver;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.security.Principal;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** Describes servlet requests to the engine. */
public final class ServletCalls {

    private final ClientAddresses addresses;
    private final QuotaHeaders headers;
    private final BeanFactory beans;
    private final HandlerFinder handlers;

    public ServletCalls(ClientAddresses addresses, QuotaHeaders headers, BeanFactory beans) {
        this.addresses = addresses;
        this.headers = headers;
        this.beans = beans;
        this.handlers = new HandlerFinder(beans);
    }

    /** The call that the current thread is making. */
    public CallContext current() {
        return RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes
                ? of(attributes.getRequest(), attributes.getResponse(), null)
                : CallContext.NO_REQUEST;
    }

    CallContext of(
            HttpServletRequest request, @Nullable HttpServletResponse response, RouteIndex.@Nullable Match match) {
        return new ServletCall(request, response, match);
    }

    private final class ServletCall implements CallContext {
        private final HttpServletRequest request;
        private final @Nullable HttpServletResponse response;
        private final RouteIndex.@Nullable Match match;

        ServletCall(
                HttpServletRequest request, @Nullable HttpServletResponse response, RouteIndex.@Nullable Match match) {
            this.request = request;
            this.response = response;
            this.match = match;
        }

        @Override
        public @Nullable String valueOf(KeySource source) {
            return switch (source.type()) {
                case IP -> addresses.keyOf(address());
                case USER -> user();
                case HEADER -> request.getHeader(source.name());
                case PARAM -> parameter(source.name());
                case PATH -> pathVariable(source.name());
                // Paths that reach no handler are one route, or each made-up path would bring a new allowance.
                case ROUTE ->
                    methodKey() + " "
                            + Objects.requireNonNullElse(
                                    handlers.routeOf(request).pattern(), "");
                case METHOD -> methodKey();
                case BEAN -> fromBean(source.name());
                case CLAIM, GLOBAL -> CallContext.super.valueOf(source);
            };
        }

        private @Nullable String user() {
            String user = Principals.user();
            Principal principal = user == null ? request.getUserPrincipal() : null;
            return principal == null ? user : principal.getName();
        }

        private @Nullable String parameter(String name) {
            try {
                return request.getParameter(name);
            } catch (IllegalStateException malformed) {
                // Counted by address. The container answers 400 when the application reads it.
                return null;
            }
        }

        private @Nullable String pathVariable(String name) {
            String own = match == null ? null : match.variable(name);
            return own != null
                    ? own
                    : Objects.toString(handlers.routeOf(request).variables().get(name), null);
        }

        private String methodKey() {
            return method().equals("HEAD") ? "GET" : method();
        }

        private @Nullable String fromBean(String name) {
            try {
                return beans.getBean(name, KeyResolver.class).resolve(request);
            } catch (RuntimeException e) {
                throw new IllegalStateException("The KeyResolver '" + name + "' failed: " + e.getMessage(), e);
            }
        }

        @Override
        public String address() {
            return addresses.of(request);
        }

        @Override
        public String method() {
            return request.getMethod();
        }

        @Override
        public Visit visit() {
            return Exchange.of(request).visit();
        }

        @Override
        public void publishQuotas() {
            if (response != null && !response.isCommitted()) {
                headers.write(visit().quotas(List.of()), response);
                headers.expose(request, response);
            }
        }
    }
}
