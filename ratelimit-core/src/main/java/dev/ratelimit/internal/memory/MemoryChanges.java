package dev.ratelimit.internal.memory;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.store.ChangeStore;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.TreeSet;

/** The changes of one node, which are gone when it stops. */
public final class MemoryChanges implements ChangeStore {

    private final MicroClock clock;

    @GuardedBy("this")
    private final Map<String, String> values = new HashMap<>();

    @GuardedBy("this")
    private final NavigableSet<String> lines = new TreeSet<>();

    public MemoryChanges(MicroClock clock) {
        this.clock = clock;
    }

    @Override
    public synchronized Reply read(List<String> names, Range range) {
        Map<String, String> found = new HashMap<>();
        for (String name : names) {
            String value = values.get(name);
            if (value != null) {
                found.put(name, value);
            }
        }
        // A stream would first count the whole range.
        List<String> page = new ArrayList<>();
        Iterator<String> next = lines.subSet(range.from(), range.until()).iterator();
        while (page.size() < range.limit() && next.hasNext()) {
            page.add(next.next());
        }
        return new Reply(clock.nowMicros(), found, page);
    }

    @Override
    public synchronized boolean write(Write write) {
        if (!values.getOrDefault(HEAD, "").equals(write.expectedHead())) {
            return false;
        }
        values.put(HEAD, write.head());
        values.putAll(write.values());
        lines.addAll(write.lines());
        write.removedNames().forEach(values::remove);
        write.removedLines().forEach(lines::remove);
        return true;
    }
}
