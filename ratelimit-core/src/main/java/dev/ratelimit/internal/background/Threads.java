package dev.ratelimit.internal.background;

/**
 * The limiter's shared threads. They are no beans themselves, or Boot would take them for the application's executors.
 */
public record Threads(Timers timers, Callbacks callbacks) {}
