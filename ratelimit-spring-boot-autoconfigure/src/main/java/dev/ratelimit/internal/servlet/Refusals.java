package dev.ratelimit.internal.servlet;

import dev.ratelimit.Decision;
import dev.ratelimit.RateLimitExceededException;
import dev.ratelimit.internal.engine.Visit;
import dev.ratelimit.web.RejectionHandler;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.util.function.SingletonSupplier;

/** The one writer of refusals. It never calls {@code sendError}, which would pass through a secured error page. */
public final class Refusals {

    private static final int MAX_CAUSES = 10;

    private final QuotaHeaders headers;
    private final RefusalCors cors;
    private final Supplier<RejectionHandler> body;

    public Refusals(QuotaHeaders headers, BeanFactory beans) {
        this.headers = headers;
        this.cors = new RefusalCors(beans, new HandlerFinder(beans));
        this.body = SingletonSupplier.of(
                () -> beans.getBeanProvider(RejectionHandler.class).getIfAvailable(ProblemBody::new));
    }

    static @Nullable RateLimitExceededException refusalIn(Throwable failure) {
        Throwable cause = failure;
        for (int depth = 0; cause != null && depth < MAX_CAUSES; depth++, cause = cause.getCause()) {
            if (cause instanceof RateLimitExceededException refusal) {
                return refusal;
            }
        }
        return null;
    }

    void write(HttpServletRequest request, HttpServletResponse response, Decision decision)
            throws IOException, ServletException {
        prepare(request, response, decision);
        body.get().handle(request, response, decision);
    }

    /** Gives back what the request was charged, and sets all but the body. */
    void prepare(HttpServletRequest request, HttpServletResponse response, Decision decision)
            throws IOException, ServletException {
        Visit visit = Exchange.of(request).visit();
        visit.cancel();
        clear(response);
        cors.apply(request, response);
        headers.expose(request, response);
        response.setStatus(
                (decision.isUnavailable() ? HttpStatus.SERVICE_UNAVAILABLE : HttpStatus.TOO_MANY_REQUESTS).value());
        if (!decision.isUnavailable()) {
            headers.write(visit.quotas(decision.getQuotas()), response);
        }
        decision.getRetryAfter()
                .ifPresent(
                        wait -> response.setHeader(HttpHeaders.RETRY_AFTER, Long.toString(QuotaHeaders.seconds(wait))));
    }

    /** Drops a begun body and earlier quota headers. Before Servlet 6.1 only a reset removes a header. */
    private void clear(HttpServletResponse response) {
        Map<String, List<String>> kept = new LinkedHashMap<>();
        for (String name : response.getHeaderNames()) {
            boolean describesBody = Stream.of("Type", "Length", "Disposition", "Encoding")
                    .anyMatch(part -> name.equalsIgnoreCase("Content-" + part));
            if (!describesBody && headers.names().stream().noneMatch(name::equalsIgnoreCase)) {
                kept.put(name, List.copyOf(response.getHeaders(name)));
            }
        }
        response.reset();
        kept.forEach((name, values) -> values.forEach(value -> response.addHeader(name, value)));
    }
}
