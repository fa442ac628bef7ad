package dev.ratelimit.internal.servlet;

import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.Routing;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/** What the limiter keeps about one servlet request, across its stages and dispatches. */
final class Exchange {
    private static final String ATTRIBUTE = Exchange.class.getName();

    private final Account account;
    private volatile int failureStatus;
    private volatile @Nullable Outcome atHangUp;
    private @Nullable Routing routing;
    private @Nullable ReplayedForm form;

    private Exchange(Account account) {
        this.account = account;
    }

    static Exchange attach(HttpServletRequest request, Account account) {
        Exchange exchange = new Exchange(account);
        request.setAttribute(ATTRIBUTE, exchange);
        return exchange;
    }

    static @Nullable Exchange find(HttpServletRequest request) {
        return request.getAttribute(ATTRIBUTE) instanceof Exchange exchange ? exchange : null;
    }

    /** {@code status} is what the failure stands for if the response shows no error. */
    static void markFailed(HttpServletRequest request, HttpStatus status) {
        Exchange exchange = find(request);
        if (exchange != null) {
            exchange.failureStatus = status.value();
        }
    }

    /** As {@link #markFailed}, unless the client's leaving is all that went wrong. */
    static void threw(HttpServletRequest request, HttpServletResponse response, Throwable failure, HttpStatus status) {
        Exchange exchange = find(request);
        if (exchange != null && Failures.isHangUp(failure, response.isCommitted())) {
            exchange.hungUp(response);
        } else {
            markFailed(request, status);
        }
    }

    /** The request counts as it stands now, whatever the container makes of it. */
    void hungUp(HttpServletResponse response) {
        if (atHangUp == null) {
            atHangUp =
                    response.isCommitted() ? Outcome.ofRequest(response.getStatus(), failureStatus) : Outcome.CUT_SHORT;
        }
    }

    Account account() {
        return account;
    }

    /** Null for a request that no rule with a {@code match} counts. */
    @Nullable
    Routing routing() {
        return routing;
    }

    void route(Routing matched) {
        routing = matched;
    }

    @Nullable
    ReplayedForm form() {
        return form;
    }

    ReplayedForm replayForm(HttpServletRequest request) {
        form = new ReplayedForm(request);
        return form;
    }

    /** Reports the request's end now, or when an async request completes. */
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
                failureStatus = HttpStatus.SERVICE_UNAVAILABLE.value();
            }

            @Override
            public void onError(
                    AsyncEvent event) { // Tomcat does not always go on to complete a request whose client has hung up.
                Throwable failure = event.getThrowable();
                if (failure instanceof IOException || (failure != null && Failures.isHangUp(failure, true))) {
                    hungUp(response);
                }
                failureStatus = HttpStatus.INTERNAL_SERVER_ERROR.value();
                end(response);
            }

            @Override
            public void onStartAsync(AsyncEvent event) {
                event.getAsyncContext().addListener(this);
            }
        });
    }

    void end(HttpServletResponse response) {
        Outcome fixed = atHangUp;
        account.await(account.ended(fixed != null ? fixed : Outcome.ofRequest(response.getStatus(), failureStatus)));
    }
}
