package dev.ratelimit.internal.store;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Keeps an operator's overrides, as text by name. Each method may throw {@link StoreUnavailableException}. */
public interface OverrideStore {

    /** For callers' overrides. Those of whole rules are bounded by the rules. */
    int CAPACITY = 1_000;

    /** A name is the setting, the rule and any caller, between spaces. */
    static boolean isForCaller(String name) {
        return name.indexOf(' ') != name.lastIndexOf(' ');
    }

    /** An override, and how long it has left; null if it stands until removed. */
    record Entry(String value, @Nullable Duration timeLeft) {}

    /** Returns false, and changes nothing, if there is no room for all of them. */
    boolean put(Map<String, String> values, @Nullable Duration lifetime);

    void remove(List<String> names);

    /** Whether other nodes can change it. */
    default boolean isShared() {
        return true;
    }

    /** All overrides, or null if nothing has changed since the last call. */
    @Nullable
    Map<String, Entry> loadIfChanged();
}
