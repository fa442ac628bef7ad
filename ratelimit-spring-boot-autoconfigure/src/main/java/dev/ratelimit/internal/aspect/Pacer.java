package dev.ratelimit.internal.aspect;

import org.jspecify.annotations.Nullable;

/** Keeps a listener's place with its broker while the listener waits for its turn. */
public interface Pacer {

    /** Null unless this thread is running a listener. */
    @Nullable
    Wait begin();

    interface Wait {

        /**
         * Comes at least twice a second.
         *
         * @throws RuntimeException if the listener is being stopped
         */
        void goOn();
    }
}
