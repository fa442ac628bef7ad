package dev.ratelimit.internal.store;

import java.util.List;
import java.util.concurrent.CompletableFuture;

/** Holds the state and does the arithmetic: in Java, or in Lua. */
public interface Backend {

    /** Gives a reading for each step. Never blocks. Cancelling the future tells the backend that nobody waits. */
    CompletableFuture<List<Reading>> submit(Command command);

    /** One command may hold only callers of one partition. */
    default String partitionOf(String caller) {
        return "";
    }
}
