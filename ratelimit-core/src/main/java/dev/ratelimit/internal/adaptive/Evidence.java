package dev.ratelimit.internal.adaptive;

/** A reason to shed. */
public sealed interface Evidence {
    /** Calls seem to wait for each other at this load, and not to have waited when only {@code foot} ran. */
    record Queue(Load load, double foot) implements Evidence {}

    /** Far more calls are ready to compute than there are processors. */
    record StarvedCpu() implements Evidence {}
}
