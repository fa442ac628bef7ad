package dev.ratelimit.internal.background;

/** A part that has threads or connections. Its constructor starts none of them. */
public interface Service extends AutoCloseable {
    void start();

    @Override
    void close();
}
