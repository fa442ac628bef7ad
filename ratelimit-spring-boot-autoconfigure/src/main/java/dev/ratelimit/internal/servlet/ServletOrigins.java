package dev.ratelimit.internal.servlet;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Accounts;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.FormFields;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.web.KeyResolver;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.security.Principal;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.server.PathContainer;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.util.WebUtils;

/** Presents servlet requests as origins. */
public final class ServletOrigins {
    private final Accounts accounts;
    private final ClientAddresses addresses;
    private final QuotaHeaders headers;
    private final BeanFactory beans;
    private final HandlerFinder handlers;

    public ServletOrigins(Accounts accounts, ClientAddresses addresses, QuotaHeaders headers, BeanFactory beans) {
        this.accounts = accounts;
        this.addresses = addresses;
        this.headers = headers;
        this.beans = beans;
        this.handlers = new HandlerFinder(beans);
    }

    /** The request that the current thread serves, if any. */
    public @Nullable Origin current() {
        if (!(RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes)) {
            return null;
        }
        try {
            return of(attributes.getRequest(), attributes.getResponse());
        } catch (IllegalStateException recycled) {
            // The application copied the attributes to this thread, and their request has ended since.
            return null;
        }
    }

    /** Begins an exchange whose end the filter will report. */
    Exchange open(HttpServletRequest request) {
        return Exchange.attach(request, accounts.ofRequest(true));
    }

    Exchange exchangeOf(HttpServletRequest request) {
        Exchange exchange = Exchange.find(request);
        return exchange != null ? exchange : Exchange.attach(request, accounts.ofRequest(false));
    }

    Origin of(HttpServletRequest request, @Nullable HttpServletResponse response) {
        return new ServletOrigin(request, response, exchangeOf(request).account());
    }

    /** The response that the rest of the chain writes to. */
    HttpServletResponse exposing(HttpServletRequest request, HttpServletResponse response) {
        return request.getHeader(HttpHeaders.ORIGIN) == null
                ? response
                : new ExposingResponse(response, headers.exposed());
    }

    /** Lets a page's scripts read the quota headers, wherever the application allows its origin. */
    void expose(HttpServletRequest request, HttpServletResponse response) {
        if (request.getHeader(HttpHeaders.ORIGIN) != null
                && !response.getHeaders(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS)
                        .contains(headers.exposed())) {
            response.addHeader(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS, headers.exposed());
        }
    }

    private final class ServletOrigin extends HttpCaller implements Origin {
        private final HttpServletRequest request;
        private final @Nullable HttpServletResponse response;
        private final Account account;

        ServletOrigin(HttpServletRequest request, @Nullable HttpServletResponse response, Account account) {
            super(addresses);
            this.request = request;
            this.response = response;
            this.account = account;
        }

        @Override
        public CallerContext caller() {
            return this;
        }

        @Override
        public Account account() {
            return account;
        }

        @Override
        public void showQuotas() {
            List<Quota> quotas = account.quotas(List.of());
            if (!quotas.isEmpty() && response != null && !response.isCommitted()) {
                headers.write(quotas, response::setHeader);
                expose(request, response);
            }
        }

        @Override
        public String method() {
            return request.getMethod();
        }

        @Override
        protected List<List<PathContainer>> spellings() {
            return RequestPaths.of(request);
        }

        @Override
        protected Peer peer() {
            return ServletPeers.of(request);
        }

        @Override
        protected @Nullable String user() {
            String user = Principals.user();
            Principal principal = user == null ? request.getUserPrincipal() : null;
            return principal == null ? user : principal.getName();
        }

        @Override
        protected @Nullable String header(String name) {
            return request.getHeader(name);
        }

        @Override
        protected @Nullable String parameter(String name) {
            ReplayedForm form = exchangeOf(request).form();
            try {
                if (form != null) {
                    form.buffer();
                }
                // Before Spring MVC has it, the current request is the one that the container gave.
                return (form == null || WebUtils.getNativeRequest(request, ReplayedForm.class) != null ? request : form)
                        .getParameter(name);
            } catch (IOException | RuntimeException malformed) {
                // The container refuses all parameters over one bad one, but only to a handler that asks for any.
                List<String> values = FormFields.of(request.getQueryString(), StandardCharsets.UTF_8)
                        .get(name);
                return values != null ? values.get(0) : form == null ? null : form.field(name);
            }
        }

        @Override
        protected HttpCaller.Handler handler() {
            return handlers.handlerOf(request);
        }

        @Override
        protected @Nullable String resolve(String beanName) {
            return beans.getBean(beanName, KeyResolver.class).resolve(request);
        }
    }
}
