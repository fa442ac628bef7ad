package dev.ratelimit.internal.store;

/** Holds back commands that arrive together, so that they share one call to the store. */
public interface CommandGrouping {

    /** Whether a command that this thread makes now may join a group. */
    boolean isGathering();

    /** Later, runs {@code queue} for every command of the group, and only then {@code send}. */
    void join(Runnable queue, Runnable send);
}
