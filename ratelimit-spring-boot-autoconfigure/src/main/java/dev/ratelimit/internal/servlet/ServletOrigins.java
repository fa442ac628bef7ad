package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.origin.Origin;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.util.ClassUtils;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;

/** Presents servlet requests as origins. */
public record ServletOrigins(
        Account.Opener accounts,
        ClientAddresses addresses,
        QuotaHeaders headers,
        BeanFactory beans,
        HandlerFinder handlers) {
    private static final String ATTRIBUTE = ServletOrigin.class.getName();
    private static final boolean GATEWAY = ClassUtils.isPresent(
            "org.springframework.cloud.gateway.server.mvc.filter.FilterSupplier",
            ServletOrigins.class.getClassLoader());

    /** The request that the current thread serves, if any. */
    public @Nullable Origin current() {
        if (!(RequestContextHolder.getRequestAttributes() instanceof ServletRequestAttributes attributes)) {
            return null;
        }
        try {
            return of(attributes.getRequest()).advance(attributes.getRequest(), attributes.getResponse());
        } catch (IllegalStateException recycled) {
            // The application copied the attributes to this thread, and their request has ended since.
            return null;
        }
    }

    /** Opens the request's origin. With {@code isWatched}, the caller promises to report the request's end. */
    ServletOrigin open(HttpServletRequest request, boolean isWatched) {
        ServletOrigin origin = new ServletOrigin(this, accounts.ofRequest(isWatched), request);
        request.setAttribute(ATTRIBUTE, origin);
        return origin;
    }

    ServletOrigin of(HttpServletRequest request) {
        ServletOrigin origin = find(request);
        return origin != null ? origin : open(request, false);
    }

    static @Nullable ServletOrigin find(HttpServletRequest request) {
        return request.getAttribute(ATTRIBUTE) instanceof ServletOrigin origin ? origin : null;
    }

    static void markLoginFailed(HttpServletRequest request, Outcome.Login login) {
        ServletOrigin origin = find(request);
        if (origin != null) {
            origin.markFailed(HttpStatus.UNAUTHORIZED.value());
            origin.markLogin(login);
        }
    }

    /** The response that the rest of the chain writes to. */
    HttpServletResponse exposing(HttpServletRequest request, HttpServletResponse response) {
        HttpServletResponse single = GATEWAY ? new SingleQuotaResponse(response, headers.names()) : response;
        return request.getHeader(HttpHeaders.ORIGIN) == null ? single : new ExposingResponse(single, headers.exposed());
    }

    /** Lets a page's scripts read the quota headers, wherever the application allows its origin. */
    void expose(HttpServletRequest request, HttpServletResponse response) {
        if (request.getHeader(HttpHeaders.ORIGIN) != null
                && !response.getHeaders(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS)
                        .contains(headers.exposed())) {
            response.addHeader(HttpHeaders.ACCESS_CONTROL_EXPOSE_HEADERS, headers.exposed());
        }
    }
}
