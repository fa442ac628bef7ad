package dev.ratelimit.internal.login;

import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A name and a password, and the managers that were asked about them. It is not a record, since a record's
 * {@code toString} would print the password.
 */
final class Guess {
    final String name;
    private final @Nullable Object password;
    private final Set<Object> managers = Collections.newSetFromMap(new IdentityHashMap<>(2));

    Guess(String name, @Nullable Object password, Object manager) {
        this.name = name;
        this.password = password;
        managers.add(manager);
    }

    /**
     * Whether this is the earlier guess again, taken to another manager and perhaps with a domain added to the name. If
     * so, this guess also takes over the earlier one's managers, so that asking any of them again is a new guess.
     */
    boolean continues(Guess earlier) {
        return (name.contains(earlier.name) || earlier.name.contains(name))
                && name.isBlank() == earlier.name.isBlank()
                && Objects.equals(password, earlier.password)
                && Collections.disjoint(managers, earlier.managers)
                && managers.addAll(earlier.managers);
    }
}
