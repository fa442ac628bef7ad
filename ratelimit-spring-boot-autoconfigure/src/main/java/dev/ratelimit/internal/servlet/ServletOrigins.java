package dev.ratelimit.internal.servlet;

import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.ClientAddresses;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.http.RouteRules;
import dev.ratelimit.internal.origin.ObservationTrace;
import dev.ratelimit.internal.origin.Origin;
import dev.ratelimit.internal.rulebook.ActiveRule;
import jakarta.servlet.http.HttpServletRequest;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpStatus;
import org.springframework.http.server.observation.ServerRequestObservationContext;
import org.springframework.web.context.request.RequestContextHolder;
import org.springframework.web.context.request.ServletRequestAttributes;
import org.springframework.web.filter.ServerHttpObservationFilter;

/** Opens and finds the origins of servlet requests, and holds what they all share. */
public record ServletOrigins(
        Account.Opener accounts,
        RouteRules rules,
        ClientAddresses addresses,
        QuotaHeaders headers,
        ServletRefusals refusals,
        BeanFactory beans,
        HandlerFinder handlers) {
    private static final String ATTRIBUTE = ServletOrigin.class.getName();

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
        ServerRequestObservationContext observed = observationOf(request);
        origin.account().traceIn(observed == null ? null : new ObservationTrace(observed));
        return origin;
    }

    static @Nullable ServerRequestObservationContext observationOf(HttpServletRequest request) {
        return ServerHttpObservationFilter.findObservationContext(request).orElse(null);
    }

    ServletOrigin of(HttpServletRequest request) {
        ServletOrigin origin = find(request);
        return origin != null ? origin : open(request, false);
    }

    static @Nullable ServletOrigin find(HttpServletRequest request) {
        return request.getAttribute(ATTRIBUTE) instanceof ServletOrigin origin ? origin : null;
    }

    static void markLoginFailed(HttpServletRequest request, Outcome.CredentialCheck login) {
        ServletOrigin origin = find(request);
        if (origin != null) {
            origin.markFailed(HttpStatus.UNAUTHORIZED.value());
            origin.markLogin(login);
        }
    }

    /**
     * Applies the rule that a gateway's route names.
     *
     * @throws RateLimitExceededException if it refuses
     */
    public void enterRoute(ActiveRule rule, HttpServletRequest request) {
        ServletOrigin origin =
                current() instanceof ServletOrigin own ? own : of(request).advance(request, null);
        Entry entry = origin.enter(FilterStage.ON_GATEWAY_ROUTE, RouteIndex.Match.ofRoute(rule.rule()));
        if (entry != null && !entry.isAllowed()) {
            throw new RateLimitExceededException(entry);
        }
    }
}
