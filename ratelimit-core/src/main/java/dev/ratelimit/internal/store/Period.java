package dev.ratelimit.internal.store;

/** A period of an allowance, and the moment in it that is meant. */
public record Period(long atMicros, long startMicros, long endMicros) {}
