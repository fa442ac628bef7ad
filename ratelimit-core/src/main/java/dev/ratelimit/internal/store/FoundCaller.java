package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import org.jspecify.annotations.Nullable;

/**
 * A caller whom a store has found by one part of their key.
 *
 * @param limits those that they were counted under, if only their digest is known, since no resolver can be asked then
 */
public record FoundCaller(Caller caller, @Nullable String limits) {
    /** The most that are found for one part. */
    public static final int MAX = 10_000;
}
