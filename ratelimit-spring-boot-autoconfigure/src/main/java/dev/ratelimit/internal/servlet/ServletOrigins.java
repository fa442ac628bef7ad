package dev.ratelimit.internal.servlet;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Accounts;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.caller.Principals;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.HttpCaller;
import dev.ratelimit.internal.http.Peer;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.web.KeyResolver;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.security.Principal;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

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
            try {
                return request.getParameter(name);
            } catch (IllegalStateException malformed) {
                // Counted by address. The container answers 400 when the application reads it.
                return null;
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
