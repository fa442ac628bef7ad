package dev.ratelimit.internal.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A command on its way to a backend, and its answer. It is the one pending object of a remote decision. */
public class Call extends CompletableFuture<List<Reading>> {
    private final Command command;
    private @Nullable Runnable onTimeout;
    private @Nullable Object redirect;

    public Call(Command command) {
        this.command = command;
    }

    public final Command command() {
        return command;
    }

    /** A server has accepted the call, and wants to be told if it times out. */
    public final void taken(Runnable whenTimedOut) {
        onTimeout = whenTimedOut;
    }

    /** Whether a server has accepted the call. If none has, it failed at once and can't have run. */
    protected final boolean wasTaken() {
        return onTimeout != null;
    }

    /** The backend's own note on a call that a server has sent elsewhere. */
    public final @Nullable Object redirect() {
        return redirect;
    }

    public final void redirect(Object note) {
        redirect = note;
    }

    /** Called once, with null if no answer came, on a thread that must not block. */
    protected void ended(@Nullable List<Reading> readings) {}

    /**
     * Called if the command has run after all, though the call was ended with no answer. This may overtake
     * {@link #ended} on another thread.
     */
    protected void answeredLate(List<Reading> readings) {}

    @Override
    public final boolean complete(List<Reading> readings) {
        boolean first = super.complete(readings);
        if (first) {
            ended(readings);
        } else if (isCompletedExceptionally()) {
            answeredLate(readings);
        }
        return first;
    }

    @Override
    public final boolean completeExceptionally(Throwable failure) {
        boolean first = super.completeExceptionally(failure);
        if (first) {
            ended(null);
        }
        return first;
    }

    public final boolean fail(String reason) {
        return completeExceptionally(new StoreUnavailableException(reason, null));
    }

    @Override
    public final boolean cancel(boolean mayInterrupt) {
        if (!isDone() && onTimeout != null) {
            onTimeout.run();
        }
        // Cheaper than a CancellationException, whose stack trace an outage would fill in for every command.
        return fail("No answer came in time");
    }
}
