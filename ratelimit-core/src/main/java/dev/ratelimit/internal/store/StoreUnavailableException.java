package dev.ratelimit.internal.store;

import org.jspecify.annotations.Nullable;

/** The store gave no answer. It has no stack trace, since an outage makes many. */
public final class StoreUnavailableException extends RuntimeException {

    private static final long serialVersionUID = 1L;

    public StoreUnavailableException(String message, @Nullable Throwable cause) {
        super(message, cause, false, false);
    }
}
