package dev.ratelimit.internal.aspect;

import org.jspecify.annotations.Nullable;

/**
 * Tells which element of a stream was the last to be sent. Spring MVC asks for one element at a time, and for the next only when it
 * has written that. Or it asks for all at once, and writes nothing unless the stream completes. Any other subscriber has what it was given.
 */
final class SentElements {
    private final boolean isForSpringMvc;
    private volatile long asked;
    private volatile @Nullable Object produced;
    private volatile @Nullable Object written;

    SentElements(boolean isForSpringMvc) {
        this.isForSpringMvc = isForSpringMvc;
    }

    void requested(long count) {
        if (isForSpringMvc) {
            asked = count;
            written = produced;
        }
    }

    void produced(Object element) {
        produced = element;
    }

    @Nullable
    Object atCompletion() {
        return produced;
    }

    /** An element that came before the error is still written. */
    @Nullable
    Object atError() {
        return asked == Long.MAX_VALUE ? null : produced;
    }

    @Nullable
    Object soFar() {
        return asked == 1 ? written : atError();
    }
}
