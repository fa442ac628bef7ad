package dev.ratelimit.internal.engine;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.errorprone.annotations.concurrent.GuardedBy;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.SlotBucket;
import dev.ratelimit.internal.store.Verdict;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;

/**
 * Keeps the slots in the store in step with the work that is running on this node.
 *
 * <p>A slot expires by itself, so that a node that dies holds none for long. This class therefore remembers every slot
 * that the node holds, and renews each from a background thread at a third of its life. After a reconnection it renews
 * them all at once, since the store may have forgotten them. A slot that the local fallback granted during an outage is
 * taken in the shared store too when that is back.
 *
 * <p>It also frees two kinds of leaked slot. One is an orphan, whose release or acquisition got no answer (see
 * {@link SharedSlots}). The other has a verdict that the application dropped without closing it, which shows when the
 * verdict is garbage collected.
 *
 * <p>A change must keep two things. A renewal creates its slot if that is missing, so it must not be queued after the
 * slot's release. And nothing here may hold a strong reference to the holder's verdict, or a dropped slot is never
 * noticed.
 */
public final class SlotRenewer implements Service {
    private static final Duration TICK = Duration.ofMillis(125);
    private static final long RENEWAL_NANOS = TimeUnit.MICROSECONDS.toNanos(SlotBucket.LIFE_MICROS / 3);
    // Requests queue behind no more than this many.
    private static final int AT_ONCE = 64;

    /** {@code verdict} is a copy, so that the holder's own can be collected. */
    private static final class Held {
        private final WeakReference<Verdict> holder;
        private final Verdict verdict;
        // For a slot that the local fallback granted.
        private volatile boolean offeredToStore;
        private volatile boolean takenInStore;
        // A renewal got no answer, so it may land after the release.
        private volatile boolean mayReturn;
        // The lock makes sure that a renewal is queued before the release or not at all.
        @GuardedBy("this")
        private boolean released;

        Held(Verdict granted, Verdict holder) {
            this.holder = new WeakReference<>(holder);
            this.verdict = granted.from(granted.source());
        }

        boolean isLocal() {
            return verdict.source() == Verdict.Source.FALLBACK;
        }
    }

    private final Map<Long, Held> held = new ConcurrentHashMap<>();
    private final Router router;
    private final SharedSlots shared;
    private final BooleanSupplier degraded;
    private final Periodic background = new Periodic("slots", this::tick);
    private volatile boolean anyLocal;
    private long renewedNanos = System.nanoTime();

    public SlotRenewer(Router router, SharedSlots shared, BooleanSupplier degraded) {
        this.router = router;
        this.shared = shared;
        this.degraded = degraded;
    }

    /** Starts the background thread, at the first claim to a slot. */
    void wake() {
        background.every(TICK);
    }

    private static long idOf(Verdict granted) {
        return granted.readings().get(granted.claim().budget().slotsAt()).stamp();
    }

    /** Begins to renew the slots that the verdicts hold, and gives the verdicts back. */
    List<Verdict> keep(List<Verdict> verdicts) {
        for (int i = 0; i < verdicts.size(); i++) {
            Verdict granted = verdicts.get(i);
            if (granted.holdsSlots()) {
                keep(granted, granted);
            }
            Verdict inFlight = granted.inFlightSlot();
            if (inFlight != null) {
                keep(inFlight, granted);
            }
        }
        return verdicts;
    }

    private void keep(Verdict granted, Verdict holder) {
        Held slot = new Held(granted, holder);
        held.put(idOf(granted), slot);
        if (slot.isLocal()) {
            anyLocal = true;
        } else {
            shared.count(granted, 1);
        }
    }

    /** For a slot that its layer has taken back. */
    void forget(Verdict granted) {
        if (granted.holdsSlots()) {
            held.remove(idOf(granted));
        }
    }

    CompletableFuture<Verdict> release(Verdict granted) {
        Held slot = granted.holdsSlots() ? held.remove(idOf(granted)) : null;
        if (slot == null) {
            return completedFuture(granted);
        }
        if (granted.claim().budget().isAdaptive()) {
            return router.amend(granted, Amendment.RELEASE_SLOTS);
        }
        synchronized (slot) {
            slot.released = true;
        }
        if (!slot.isLocal()) {
            shared.count(granted, -1);
            return free(granted, slot);
        }
        CompletableFuture<Verdict> local = router.amend(granted, Amendment.RELEASE_SLOTS);
        return slot.offeredToStore ? free(inSharedStore(granted), slot) : local;
    }

    private Verdict inSharedStore(Verdict local) {
        return local.from(router.stores().of(local.rule()).source());
    }

    private CompletableFuture<Verdict> free(Verdict granted, Held slot) {
        return router.amend(granted, Amendment.RELEASE_SLOTS).whenComplete((freed, failure) -> {
            if (!freed.charged() || slot.mayReturn) {
                shared.addOrphan(granted);
            }
        });
    }

    private void tick() {
        boolean reconnected = shared.hasReconnected();
        if (reconnected || System.nanoTime() - renewedNanos > RENEWAL_NANOS) {
            renewedNanos = System.nanoTime();
            renew();
        } else if (anyLocal && !degraded.getAsBoolean()) {
            anyLocal = false;
            inTurn(
                    held.values().stream()
                            .filter(slot -> slot.isLocal() && !slot.takenInStore)
                            .toList(),
                    this::renew);
        }
        if (reconnected || !degraded.getAsBoolean()) {
            inTurn(shared.dueOrphans(), orphan -> router.amend(orphan, Amendment.RELEASE_SLOTS));
        }
    }

    /** Renews the slots now, as the background thread does every few seconds. */
    public void renew() {
        inTurn(List.copyOf(held.values()), this::renew);
    }

    private CompletableFuture<?> renew(Held slot) {
        if (slot.holder.get() == null) {
            return release(slot.verdict);
        }
        if (slot.verdict.claim().budget().isAdaptive()) {
            return completedFuture(true);
        }
        CompletableFuture<Verdict> renewed;
        synchronized (slot) {
            if (slot.released) {
                return completedFuture(true);
            }
            renewed = router.amend(slot.verdict, Amendment.RENEW_SLOTS);
            if (slot.isLocal()) {
                slot.offeredToStore = true;
                renewed = router.amend(inSharedStore(slot.verdict), Amendment.RENEW_SLOTS);
            }
        }
        return renewed.thenAccept(taken -> {
            slot.takenInStore = taken.charged();
            if (!taken.charged()) {
                slot.mayReturn = true;
            }
            // A renewal that timed out or was redirected can land after the release, and bring the slot back.
            if (!held.containsKey(idOf(slot.verdict))) {
                shared.addOrphan(slot.verdict);
                if (slot.isLocal()) {
                    shared.addOrphan(inSharedStore(slot.verdict));
                }
            }
        });
    }

    private static <T> void inTurn(List<T> items, Function<T, CompletableFuture<?>> action) {
        for (int from = 0; from < items.size(); from += AT_ONCE) {
            items.subList(from, Math.min(items.size(), from + AT_ONCE)).stream()
                    .map(action)
                    .toList()
                    .forEach(CompletableFuture::join);
        }
    }

    @Override
    public void close() {
        background.close();
        List.copyOf(held.values()).stream()
                .map(slot -> release(slot.verdict))
                .toList()
                .forEach(CompletableFuture::join);
    }
}
