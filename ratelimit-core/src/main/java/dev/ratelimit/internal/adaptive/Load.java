package dev.ratelimit.internal.adaptive;

/** How long calls took while this many ran at once. */
public record Load(double running, Timings timings) {}
