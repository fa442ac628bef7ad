package dev.ratelimit.internal.servlet;

import dev.ratelimit.Decision;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.http.ProblemBody;
import dev.ratelimit.internal.http.QuotaHeaders;
import dev.ratelimit.web.RejectionHandler;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.server.observation.ServerRequestObservationContext;
import org.springframework.util.function.SingletonSupplier;

/** The one writer of refusals. It never calls {@code sendError}, which would pass through a secured error page. */
public final class ServletRefusals {

    private final QuotaHeaders headers;

    private final RefusalCors cors;
    private final HandlerFinder handlers;
    private final Supplier<RejectionHandler> body;

    public ServletRefusals(QuotaHeaders headers, HandlerFinder handlers, BeanFactory beans) {
        this.headers = headers;
        this.handlers = handlers;
        this.cors = new RefusalCors(beans, handlers);
        this.body = SingletonSupplier.of(() ->
                beans.getBeanProvider(RejectionHandler.class).getIfAvailable(() -> ServletRefusals::writeProblem));
    }

    private static void writeProblem(HttpServletRequest request, HttpServletResponse response, Decision decision)
            throws IOException {
        byte[] problem = ProblemBody.of(decision);
        response.setContentType(ProblemBody.CONTENT_TYPE);
        response.setContentLength(problem.length);
        response.getOutputStream().write(problem);
    }

    void write(Account account, HttpServletRequest request, HttpServletResponse response, Decision decision)
            throws IOException, ServletException {
        prepare(account, request, response, decision);
        if (GrpcRequests.isOne(request)) {
            GrpcRequests.refuse(request, response, decision, headers);
        } else {
            body.get().handle(request, response, decision);
        }
    }

    /** Reports the refusal to the account, and sets the response's status and headers. */
    void prepare(Account account, HttpServletRequest request, HttpServletResponse response, Decision decision)
            throws IOException, ServletException {

        account.await(account.refused());
        nameHandler(request);
        clear(response);
        cors.apply(request, response);
        QuotaResponse.expose(request, response, headers);
        response.setStatus(headers.refuse(decision, account.quotas(decision.getQuotas()), response::setHeader));
    }

    /** Spring MVC gives the observation its pattern only on dispatching, which a filter's refusal never comes to. */
    private void nameHandler(HttpServletRequest request) {
        ServerRequestObservationContext observed = ServletOrigins.observationOf(request);
        if (observed != null && observed.getPathPattern() == null) {
            observed.setPathPattern(handlers.handlerOf(request).pattern());
        }
    }

    /** Drops a begun body and earlier quota headers. Before Servlet 6.1 only a reset removes a header. */
    private void clear(HttpServletResponse response) {
        Map<String, List<String>> kept = new LinkedHashMap<>();
        for (String name : response.getHeaderNames()) {
            if (!headers.isOutdatedByRefusal(name)) {
                kept.put(name, List.copyOf(response.getHeaders(name)));
            }
        }
        response.reset();
        kept.forEach((name, values) -> {
            // The first value is set rather than added, because Jetty puts Date and the session's cookie back by
            // itself.
            values.stream().limit(1).forEach(value -> response.setHeader(name, value));
            values.stream().skip(1).forEach(value -> response.addHeader(name, value));
        });
    }
}
