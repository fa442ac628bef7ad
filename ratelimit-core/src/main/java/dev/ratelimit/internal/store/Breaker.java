package dev.ratelimit.internal.store;

/** Keeps requests away from one Redis server while it is unusable. */
public interface Breaker {

    boolean isClosed();

    /** A batch was answered in time. */
    void onSuccess();

    /** A caller gave up waiting. One alone may be a pause in this JVM, so it doesn't open the breaker. */
    void onTimeout();

    /** The server or the connection is at fault beyond doubt. */
    void trip(Throwable cause);

    /** A probe has written to the server, or the server is no longer needed. */
    void close();
}
