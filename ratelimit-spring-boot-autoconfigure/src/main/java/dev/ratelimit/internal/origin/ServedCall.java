package dev.ratelimit.internal.origin;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import org.jspecify.annotations.Nullable;

/**
 * A servlet request and the gRPC call that it carries, which runs on other threads. The container ends the request as soon as
 * its client cancels. The call's handler may still be running then, so the account's end waits for it.
 */
public final class ServedCall {
    private final Origin request;

    @GuardedBy("this")
    private int running;

    @GuardedBy("this")
    private boolean isOver;

    @GuardedBy("this")
    private @Nullable Runnable pendingEnd;

    ServedCall(Origin request) {
        this.request = request;
    }

    /** The request's origin, in a form that any thread can use. */
    public Origin request() {
        return request;
    }

    /** Whether the container has ended the request. */
    public synchronized boolean isOver() {
        return isOver;
    }

    /** The application's code is about to run. */
    public synchronized void beginStep() {
        running++;
    }

    public void endStep() {
        Runnable end;
        synchronized (this) {
            if (--running > 0) {
                return;
            }
            end = pendingEnd;
            pendingEnd = null;
        }
        if (end != null) {
            end.run();
        }
    }

    /** Runs {@code end} now, or else after the steps that are running. */
    public void endRequest(Runnable end) {
        synchronized (this) {
            isOver = true;
            if (running > 0) {
                pendingEnd = pendingEnd == null ? end : pendingEnd;
                return;
            }
        }
        end.run();
    }
}
