package dev.ratelimit.internal.servlet;

import dev.ratelimit.Quota;
import dev.ratelimit.internal.account.Account;
import dev.ratelimit.internal.account.Entry;
import dev.ratelimit.internal.account.FilterStage;
import dev.ratelimit.internal.account.Outcome;
import dev.ratelimit.internal.caller.CallerContext;
import dev.ratelimit.internal.http.Failures;
import dev.ratelimit.internal.http.HttpOrigin;
import dev.ratelimit.internal.http.LoginAttempt;
import dev.ratelimit.internal.http.RouteIndex;
import dev.ratelimit.internal.origin.ServedCall;
import dev.ratelimit.internal.origin.ServedCalls;
import dev.ratelimit.internal.rule.KeySource;
import dev.ratelimit.internal.store.Claim;
import jakarta.servlet.AsyncContext;
import jakarta.servlet.AsyncEvent;
import jakarta.servlet.AsyncListener;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.springframework.http.HttpStatus;

/**
 * One servlet request, across its stages and dispatches. It takes the request's claims to its account, shows the quotas,
 * and tells the account how the request ended.
 */
final class ServletOrigin extends HttpOrigin {
    private final ServletOrigins origins;
    // The request and the response, with the wrappers that the filters have added so far.
    private HttpServletRequest request;
    private @Nullable HttpServletResponse response;
    private @Nullable ReplayedForm form;
    // The filters that the request is within. Only the thread that carries it along its filter chain uses this.
    final Set<FilterStage> openFilters = EnumSet.noneOf(FilterStage.class);
    private volatile @Nullable Outcome atHangUp;
    private volatile @Nullable ServedCall served;
    // While a task writes the response, this is the status that the handler set. Otherwise it is zero.
    private volatile int taskStatus;

    ServletOrigin(ServletOrigins origins, Account account, HttpServletRequest request) {
        super(account);
        this.origins = origins;
        this.request = request;
    }

    /** The request has come further, where it may have a login, another path or a handler. */
    ServletOrigin advance(HttpServletRequest further, @Nullable HttpServletResponse itsResponse) {
        request = further;
        response = itsResponse == null ? response : itsResponse;
        return this;
    }

    /**
     * Applies the matched rules, and waits for their verdicts. If they allow the request, its response has the quota
     * headers when this returns. Returns null if no rule makes a claim.
     */
    @Nullable
    Entry enter(FilterStage stage, List<RouteIndex.Match> due) {
        List<Claim> claims = origins.rules().claims(due, this);
        if (claims.isEmpty()) {
            return null;
        }
        Entry entry = account.enter(stage, claims);
        entry.await();
        if (entry.isAllowed()) {
            admitted(entry);
            showQuotas();
        }
        return entry;
    }

    @Override
    public CallerContext caller() {
        return new ServletCaller(request, form, origins);
    }

    @Override
    public void showQuotas() {
        List<Quota> quotas = account.quotas(List.of());
        HttpServletResponse written = response;
        if (!quotas.isEmpty() && written != null && !written.isCommitted()) {
            origins.headers().write(quotas, written::setHeader);
            QuotaResponse.expose(request, written, origins.headers());
        }
    }

    void passedSecurity(HttpServletRequest further, HttpServletResponse itsResponse) {
        if (credentials() == LoginAttempt.Credentials.IN_THE_HEADER
                && advance(further, itsResponse).caller().valueOf(KeySource.USER) != null) {
            account.credentialsAccepted();
        }
    }

    /** Offers this origin to the gRPC call that the request carries. Returns the token by which the call finds it. */
    String serve(ServedCalls calls) {
        ServedCall call = calls.open(this);
        served = call;
        return calls.leave(call);
    }

    ReplayedForm replayForm() {
        form = new ReplayedForm(request);
        return form;
    }

    /** As {@link #markFailed}, unless the client's leaving is all that went wrong. */
    void threw(Throwable failure, HttpStatus status, HttpServletResponse written) {
        if (Failures.isHangUp(failure, written.isCommitted())
                || advance(request, written).hasLostClient()) {
            hungUp(written);
        } else {
            markFailed(status.value());
            markLogin(Failures.loginIn(failure));
        }
    }

    /**
     * The application may have replaced the exception that showed the hang-up, so this asks the container. Tomcat
     * throws again on a flush, and Jetty has closed the stream.
     */
    @Override
    public boolean hasLostClient() {
        if (response == null || !response.isCommitted()) {
            return false;
        }
        try {
            response.flushBuffer();
        } catch (IOException lost) {
            return true;
        }
        return JettyConnections.PRESENT
                && JettyConnections.isClosed(ServletPeers.unwrap(request)).getAsBoolean();
    }

    /** Fixes the request's outcome at the hang-up, whatever status the container sets afterwards. */
    synchronized void hungUp(HttpServletResponse written) {
        // Once the request has ended, the response object may belong to another request.
        if (atHangUp == null && !account.hasEnded()) {
            int status = statusSent(written);
            atHangUp = status == 0 ? Outcome.CUT_SHORT : outcomeOf(status);
        }
    }

    /**
     * The status that the client was sent, or zero if none was. When a task's write fails, Tomcat may set a 500 that
     * nobody saw, or recycle the response.
     */
    private int statusSent(HttpServletResponse written) {
        int ofTask = taskStatus;
        try {
            int status = written.isCommitted() ? written.getStatus() : 0;
            return status == HttpStatus.INTERNAL_SERVER_ERROR.value() && ofTask != 0 ? ofTask : status;
        } catch (IllegalStateException recycled) {
            return ofTask;
        }
    }

    void taskBegins(HttpServletResponse written) {
        taskStatus = written.getStatus();
    }

    void taskEnded() {
        taskStatus = 0;
    }

    void end(HttpServletResponse written) {
        if (metLoginRule() && atHangUp == null && !account.hasEnded()) {
            checkLoginWasCounted(account.hasBegun() && written.getStatus() == HttpStatus.UNAUTHORIZED.value());
        }
        if (!account.hasEnded()) {
            Outcome fixed = atHangUp;
            Outcome outcome = fixed != null ? fixed : outcomeOf(written.getStatus());
            ServedCall call = served;
            if (call == null) {
                account.await(account.ended(outcome));
            } else {
                call.endRequest(() -> account.await(account.ended(outcome)));
            }
        }
    }

    /** Reports the request's end when it completes. */
    void endWith(AsyncContext async, HttpServletResponse written) {
        async.addListener(new AsyncListener() {
            @Override
            public void onComplete(AsyncEvent event) {
                end(written);
            }

            @Override
            public void onTimeout(AsyncEvent event) {
                markFailed(HttpStatus.SERVICE_UNAVAILABLE.value());
            }

            /** Tomcat does not always go on to complete a request whose client has hung up. */
            @Override
            public void onError(AsyncEvent event) {
                Throwable failure = event.getThrowable();
                if (failure instanceof IOException || (failure != null && Failures.isHangUp(failure, true))) {
                    hungUp(written);
                }
                markFailed(HttpStatus.INTERNAL_SERVER_ERROR.value());
                end(written);
            }

            @Override
            public void onStartAsync(AsyncEvent event) {
                event.getAsyncContext().addListener(this);
            }
        });
    }
}
