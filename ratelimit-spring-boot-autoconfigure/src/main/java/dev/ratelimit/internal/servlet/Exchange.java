package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.engine.Visit;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.util.Collection;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/** What the limiter keeps about one request, across its stages and dispatches. */
final class Exchange {

    private static final String ATTRIBUTE = Exchange.class.getName();

    private final Visit visit;
    private volatile boolean failed;
    private @Nullable Collection<RouteIndex.Match> matches;

    private Exchange(Visit visit) {
        this.visit = visit;
    }

    /** Begins an exchange whose end the filter will report. */
    static Exchange open(HttpServletRequest request) {
        return attach(request, Visit.opened());
    }

    static Exchange of(HttpServletRequest request) {
        return request.getAttribute(ATTRIBUTE) instanceof Exchange exchange ? exchange : attach(request, new Visit());
    }

    private static Exchange attach(HttpServletRequest request, Visit visit) {
        Exchange exchange = new Exchange(visit);
        request.setAttribute(ATTRIBUTE, exchange);
        return exchange;
    }

    Visit visit() {
        return visit;
    }

    Collection<RouteIndex.Match> matches(Supplier<Collection<RouteIndex.Match>> finder) {
        if (matches == null) {
            matches = finder.get();
        }
        return matches;
    }

    void markFailed() {
        failed = true;
    }

    /** Ends the visit now, or when an async request completes. */
    void endWhenDone(HttpServletRequest request, HttpServletResponse response) {
        if (!request.isAsyncStarted()) {
            end(response);
            return;
        }
        request.getAsyncContext().addListener(new AsyncListener() {
            @Override
            public void onComplete(AsyncEvent event) {
                end(response);
            }

            @Override
            public void onTimeout(AsyncEvent event) {
                markFailed();
            }

            @Override
            public void onError(AsyncEvent event) {
                markFailed();
            }

            @Override
            public void onStartAsync(AsyncEvent event) {
                event.getAsyncContext().addListener(this);
            }
        });
    }

    private void end(HttpServletResponse response) {
        // The application caught a refusal and answered with it itself.
        if (visit.sawRefusal() && response.getStatus() == HttpStatus.TOO_MANY_REQUESTS.value()) {
            visit.cancel();
        }
        visit.end(() -> failed || response.getStatus() >= HttpStatus.BAD_REQUEST.value());
    }
}
