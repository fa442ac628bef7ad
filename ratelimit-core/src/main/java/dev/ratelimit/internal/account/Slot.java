package dev.ratelimit.internal.account;

import dev.ratelimit.internal.store.Verdict;
import java.util.ArrayList;
import java.util.List;

/**
 * A place under a concurrency limit. A request's filter, handler and services run in one slot, but two calls of the
 * same method at once need one each. Guarded by its account's lock.
 */
final class Slot {
    private final Verdict verdict;
    private final List<Entrance> entrances = new ArrayList<>(2);

    Slot(Verdict verdict, Entrance entrance) {
        this.verdict = verdict;
        entrances.add(entrance);
        verdict.name(entrance);
    }

    Verdict verdict() {
        return verdict;
    }

    /** Returns false if the slot is free again, or this method is in it already. */
    boolean share(Entrance entrance) {
        return isHeld()
                && !(entrance instanceof Entrance.Annotated && entrances.contains(entrance))
                && entrances.add(entrance);
    }

    boolean isHeld() {
        return !entrances.isEmpty();
    }

    void leave(Entrance entrance, Outbox outbox) {
        if (entrances.remove(entrance) && entrances.isEmpty()) {
            outbox.add(engine -> engine.release(verdict));
        }
    }
}
