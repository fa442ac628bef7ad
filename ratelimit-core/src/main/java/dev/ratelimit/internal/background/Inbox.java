package dev.ratelimit.internal.background;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * Collects items from many threads, to be taken all at once. Adding costs one atomic write and taking none for each
 * item, where a concurrent queue with a count would need four or five. Its users bound it.
 */
public final class Inbox<T> {
    private record Node<T>(T item, int size, @Nullable Node<T> earlier) {}

    private final AtomicReference<@Nullable Node<T>> newest = new AtomicReference<>();

    /** Returns whether it was empty before. */
    public boolean add(T item) {
        Node<T> earlier;
        do {
            earlier = newest.get();
        } while (!newest.compareAndSet(earlier, new Node<>(item, sizeOf(earlier) + 1, earlier)));
        return earlier == null;
    }

    public int size() {
        return sizeOf(newest.get());
    }

    /** The oldest comes first. */
    public List<T> takeAll() {
        Node<T> node = newest.getAndSet(null);
        List<T> items = new ArrayList<>(sizeOf(node));
        for (; node != null; node = node.earlier()) {
            items.add(node.item());
        }
        Collections.reverse(items);
        return items;
    }

    private static int sizeOf(@Nullable Node<?> node) {
        return node == null ? 0 : node.size();
    }
}
