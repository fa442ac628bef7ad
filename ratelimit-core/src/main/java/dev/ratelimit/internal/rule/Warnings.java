package dev.ratelimit.internal.rule;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.commons.logging.Log;
import org.apache.commons.logging.LogFactory;

/**
 * Warnings about settings that have no effect, or not the intended one. Each is logged once, and is listed for as long
 * as it applies.
 */
public final class Warnings {
    private static final Log LOG = LogFactory.getLog(Warnings.class);
    private static final int CAPACITY = 200;
    private static final Key OVERFLOW = new Key("all warnings", "");

    /** The subject is a rule's name, or else has a space. */
    private record Key(String subject, String kind) {}

    private final Map<Key, String> standing = new ConcurrentHashMap<>();

    /** The text names the fix. A repeat costs one look-up. */
    public void raise(String subject, String kind, Supplier<String> text) {
        boolean isFull = standing.size() >= CAPACITY;
        Key key = isFull ? OVERFLOW : new Key(subject, kind);
        if (!standing.containsKey(key)) {
            String said = isFull
                    ? "There are " + CAPACITY + " warnings. No more are listed until you fix some of them."
                    : text.get();
            if (standing.putIfAbsent(key, said) == null) {
                LOG.warn(said);
            }
        }
    }

    public void raise(String subject, Supplier<String> text) {
        raise(subject, "", text);
    }

    void withdraw(String subject, String kind) {
        standing.remove(new Key(subject, kind));
    }

    /** Replaces all warnings about the subject with these. Only the new ones are logged. */
    public void replace(String subject, Collection<String> texts) {
        standing.keySet().removeIf(key -> key.subject().equals(subject) && !texts.contains(key.kind()));
        if (standing.size() <= CAPACITY) {
            standing.remove(OVERFLOW);
        }
        texts.forEach(text -> raise(subject, text, () -> text));
    }

    public List<String> standing() {
        return standing.values().stream().sorted().toList();
    }
}
