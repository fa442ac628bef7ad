package dev.ratelimit.internal.store;

/**
 * A limit that an extension counts in a bounded counter. It never reaches a backend: an {@link Increment} goes in its
 * place.
 */
public non-sealed interface CounterBucket extends LimitBucket {
    /** If so, it has no quota to show. */
    boolean isUnlimited();

    /** Tells a client why a cost can never fit. */
    String explainTooCostly();

    @Override
    default Kind kind() {
        return Kind.COUNTER;
    }
}
