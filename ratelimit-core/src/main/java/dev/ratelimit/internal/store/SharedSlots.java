package dev.ratelimit.internal.store;

import dev.ratelimit.internal.caller.Caller;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * The slots that the store holds for this node's running work, or may hold by mistake. The stores and the engine share
 * it.
 */
public final class SharedSlots {
    private static final int MAX_ORPHANS = 100_000;
    private static final long FIRST_PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
    private static final long LAST_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(8);

    private record Key(String bucketId, Caller caller) {
        static Key of(Claim claim) {
            Budget budget = claim.budget();
            return new Key(
                    budget.limits().get(budget.slotsAt()).id(), claim.caller().brief());
        }
    }

    /** Its release is due so long after that time. */
    private record Orphan(Verdict verdict, long sinceNanos, long pauseNanos) {}

    private final Map<Key, Integer> held = new ConcurrentHashMap<>();
    private final Queue<Orphan> orphans = new LinkedBlockingQueue<>(MAX_ORPHANS);
    private final AtomicBoolean reconnected = new AtomicBoolean();

    /** Only a shared store has outages, so a slot that this node granted by itself is not counted. */
    public void count(Verdict granted, int change) {
        if (granted.source() != Verdict.Source.MEMORY) {
            held.merge(Key.of(granted.claim()), change, (before, added) -> before + added == 0 ? null : before + added);
        }
    }

    /** How many of the caller's slots the store granted to work that is still running here. */
    public int heldFor(Claim claim) {
        return held.getOrDefault(Key.of(claim), 0);
    }

    /**
     * Notes a slot that the store may hold though no work runs in it: its release failed, or its acquisition or a
     * renewal got no answer and may still land. If the queue is full, the slot is left to expire.
     */
    public void addOrphan(Verdict verdict) {
        orphans.offer(new Orphan(verdict, System.nanoTime(), 0));
    }

    /**
     * Gives the orphans to release now. A call on a connection that was given up can land after the release, and nobody
     * hears of that. So each orphan is given again at doubling pauses, for as long as a slot lives.
     */
    public List<Verdict> dueOrphans() {
        long now = System.nanoTime();
        List<Orphan> due = new ArrayList<>();
        orphans.removeIf(orphan -> now - orphan.sinceNanos() >= orphan.pauseNanos() && due.add(orphan));
        for (Orphan orphan : due) {
            if (orphan.pauseNanos() < LAST_PAUSE_NANOS) {
                orphans.offer(new Orphan(orphan.verdict(), now, Math.max(FIRST_PAUSE_NANOS, 2 * orphan.pauseNanos())));
            }
        }
        return due.stream().map(Orphan::verdict).toList();
    }

    /** The store is back, and may have forgotten every slot. */
    public void reconnected() {
        reconnected.set(true);
    }

    public boolean hasReconnected() {
        return reconnected.getAndSet(false);
    }
}
