package dev.ratelimit.internal.background;

/** A part that has threads or connections. Its constructor starts none of them, and most wait until they are needed. */
public interface Service extends AutoCloseable {
    default void start() {}

    @Override
    void close();
}
