package dev.ratelimit.internal.aspect;

import java.lang.reflect.Method;
import org.jspecify.annotations.Nullable;

/** Keeps a listener's place with its broker while the listener waits for its turn. */
public interface Pacer {

    /**
     * Null unless this thread is running a listener.
     *
     * @throws Stopped if an earlier call on this thread was
     */
    @Nullable
    Wait begin(Method listener);

    interface Wait {

        /**
         * Comes at least twice a second.
         *
         * @throws RuntimeException if the listener is being stopped
         */
        void goOn();
    }

    /** The call is to return without running the listener. The broker will deliver its records again. */
    final class Stopped extends RuntimeException {
        private static final long serialVersionUID = 1;

        public Stopped() {
            super(null, null, false, false);
        }
    }
}
