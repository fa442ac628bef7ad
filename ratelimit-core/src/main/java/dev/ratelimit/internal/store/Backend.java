package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Holds the state and runs commands on it. This is all that a new kind of store has to do. */
public interface Backend {
    /** Completes the call with a reading for each step, or fails it, within the timeout. Never blocks. */
    void submit(Call call);

    default CompletableFuture<List<Reading>> submit(Command command) {
        Call call = new Call(command);
        submit(call);
        return call;
    }

    /** One command may hold only callers of one partition. */
    default String partitionOf(Caller caller) {
        return "";
    }

    /** Whether the caller's commands queue behind a batch that is on its way. */
    default boolean isBusy(Caller caller) {
        return false;
    }
}
