package dev.ratelimit.internal.local;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.MicroClock;
import dev.ratelimit.internal.store.Patience;
import dev.ratelimit.internal.store.Periodic;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Serves hot callers of rules with a {@code lease} from blocks of tokens that are paid for ahead. */
public final class LeasingStore implements Store, AutoCloseable {

    private static final int CAPACITY = 10_000;
    private static final int REFILL_QUEUE_CAPACITY = 1_000;
    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(100);

    private record Key(Budget budget, String caller) {}

    private record Taken(Block block, Verdict verdict) {}

    private final Store delegate;
    private final MicroClock clock;
    private final IntSupplier instances;
    private final Cache<Key, Lease> callers =
            Caffeine.newBuilder().maximumSize(CAPACITY).executor(Runnable::run).build();
    // Those that hold blocks. Kept apart so that the hot path is one plain look-up and eviction can't lose tokens.
    private final Map<Key, Lease> holding = new ConcurrentHashMap<>();
    private final ThreadPoolExecutor refills = new ThreadPoolExecutor(
            1, 1, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(REFILL_QUEUE_CAPACITY), Periodic.daemons("lease"));
    private final Periodic sweeper;

    public LeasingStore(Store delegate, MicroClock clock, IntSupplier instances) {
        this.delegate = delegate;
        this.clock = clock;
        this.instances = instances;
        this.sweeper = new Periodic("lease-sweep", this::sweep).every(SWEEP_INTERVAL);
    }

    @Override
    public List<Verdict> acquire(List<Claim> claims, Patience patience) {
        if (claims.size() == 1) {
            Taken taken = take(claims.get(0));
            return taken == null ? askShared(claims, patience) : List.of(taken.verdict());
        }
        for (Claim claim : claims) {
            if (isLeased(claim)) {
                return acquireMixed(claims, patience);
            }
        }
        return delegate.acquire(claims, patience);
    }

    private List<Verdict> acquireMixed(List<Claim> claims, Patience patience) {
        Map<Claim, Taken> local = new HashMap<>();
        List<Claim> rest = new ArrayList<>();
        for (Claim claim : claims) {
            Taken taken = take(claim);
            if (taken == null) {
                rest.add(claim);
            } else {
                local.put(claim, taken);
            }
        }
        List<Verdict> shared = rest.isEmpty() ? List.of() : askShared(rest, patience);
        boolean refused =
                shared.stream().anyMatch(verdict -> verdict.blocks() && verdict.status() != Verdict.Status.UNAVAILABLE);
        Iterator<Verdict> next = shared.iterator();
        List<Verdict> verdicts = new ArrayList<>(claims.size());
        for (Claim claim : claims) {
            Taken taken = local.get(claim);
            if (taken == null) {
                verdicts.add(next.next());
            } else if (refused && taken.block().putBack(claim.cost())) {
                verdicts.add(leased(claim, taken.block(), taken.block().left(), false));
            } else {
                verdicts.add(taken.verdict());
            }
        }
        return verdicts;
    }

    private static boolean isLeased(Claim claim) {
        return !claim.budget().rule().lease().isZero();
    }

    private @Nullable Taken take(Claim claim) {
        Lease lease = isLeased(claim) ? holding.get(new Key(claim.budget(), claim.caller())) : null;
        if (lease == null) {
            return null;
        }
        long now = clock.nowMicros();
        for (Block block : lease.blocks()) {
            long left = block.hasExpired(now) ? -1 : block.take(claim.cost());
            if (left >= 0) {
                long half = block.size() / 2;
                if (left <= half && left + claim.cost() > half) {
                    lease.noteSpent(block.size(), now);
                    refillSoon(claim, lease);
                }
                return new Taken(block, leased(claim, block, left, true));
            }
        }
        return null;
    }

    /** Remaining is what Redis had left when the block was bought, plus what the block has left. */
    private static Verdict leased(Claim claim, Block block, long left, boolean charged) {
        List<Reading> paid = block.paid().readings();
        List<Reading> readings = paid.size() == 1
                ? List.of(paid.get(0).withRemaining(paid.get(0).remaining() + left))
                : paid.stream()
                        .map(reading -> reading.withRemaining(reading.remaining() + left))
                        .toList();
        return new Verdict(claim, Verdict.Status.ALLOWED, readings, Verdict.Source.LEASE, charged);
    }

    private List<Verdict> askShared(List<Claim> claims, Patience patience) {
        List<Verdict> verdicts = delegate.acquire(claims, patience);
        for (Verdict verdict : verdicts) {
            Claim claim = verdict.claim();
            if (isLeased(claim) && verdict.charged()) {
                long now = clock.nowMicros();
                Lease lease = callers.get(
                        new Key(claim.budget(), claim.caller()),
                        key -> holding.getOrDefault(
                                key,
                                new Lease(
                                        MicroClock.micros(claim.budget().rule().lease()), now)));
                lease.noteSpent(claim.cost(), now);
                lease.noteRemaining(verdict);
                refillSoon(claim, lease);
            }
        }
        return verdicts;
    }

    private void refillSoon(Claim claim, Lease lease) {
        if (lease.nextBlockSize(instances.getAsInt(), claim.cost()) > 0
                && lease.refilling().compareAndSet(false, true)) {
            try {
                refills.execute(() -> refill(claim, lease));
            } catch (RejectedExecutionException e) {
                // The caller carries on exactly, and asks again with its next request.
                lease.refilling().set(false);
            }
        }
    }

    private void refill(Claim claim, Lease lease) {
        try {
            Key key = new Key(claim.budget(), claim.caller());
            long now = clock.nowMicros();
            giveBack(lease, block -> block.hasExpired(now) || block.left() < claim.cost(), Patience.none());
            long size = lease.nextBlockSize(instances.getAsInt(), claim.cost());
            boolean stocked = lease.blocks().size() > 1
                    || lease.blocks().stream().anyMatch(block -> block.left() > block.size() / 2);
            if (size == 0 || stocked || (holding.size() >= CAPACITY && !holding.containsKey(key))) {
                return;
            }
            Verdict paid = delegate.acquire(List.of(new Claim(claim.budget(), claim.caller(), size)), new Patience())
                    .get(0);
            lease.noteRemaining(paid);
            if (paid.charged()) {
                holding.compute(key, (same, held) -> {
                    Lease holder = held == null ? lease : held;
                    holder.blocks().add(new Block(paid, now + lease.lengthMicros()));
                    return holder;
                });
            }
        } finally {
            lease.refilling().set(false);
        }
    }

    private void sweep() {
        long now = clock.nowMicros();
        holding.forEach((key, lease) -> {
            giveBack(lease, block -> block.hasExpired(now), Patience.none());
            holding.computeIfPresent(key, (same, held) -> held.blocks().isEmpty() ? null : held);
        });
    }

    private void giveBack(Lease lease, Predicate<Block> done, Patience patience) {
        for (Block block : lease.blocks()) {
            if (done.test(block) && lease.blocks().remove(block)) {
                long left = block.close();
                if (left > 0) {
                    delegate.amend(block.paid(), Amendment.by(-left), patience);
                }
            }
        }
    }

    /** A leased verdict carries its block's stamps, so Redis takes the amendment as it would any other. */
    @Override
    public void amend(Verdict granted, Amendment amendment, Patience patience) {
        delegate.amend(granted, amendment, patience);
    }

    @Override
    public List<Reading> execute(Command command) {
        return delegate.execute(command);
    }

    @Override
    public void close() {
        sweeper.close();
        refills.shutdownNow();
        Patience patience = new Patience();
        holding.values().forEach(lease -> giveBack(lease, block -> true, patience));
    }
}
