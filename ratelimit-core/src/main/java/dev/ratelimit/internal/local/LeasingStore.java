package dev.ratelimit.internal.local;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Store;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Serves hot callers of rules with a {@code lease} from blocks of tokens that are paid for ahead. */
public final class LeasingStore implements Store, Service {

    private static final int CAPACITY = 10_000;

    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(100);

    /** Spelled out, because the generated methods cost a leased decision a twentieth of its time. */
    private record Key(Budget budget, String caller) {
        @Override
        public int hashCode() {
            return caller.hashCode();
        }

        @Override
        public boolean equals(@Nullable Object other) {
            return other instanceof Key key && budget.equals(key.budget) && caller.equals(key.caller);
        }
    }

    private record Taken(Block block, Verdict verdict) {}

    private final Store delegate;
    private final MicroClock clock;
    private final IntSupplier instances;
    private final Cache<Key, Lease> callers =
            Caffeine.newBuilder().maximumSize(CAPACITY).executor(Runnable::run).build();
    // Those that hold blocks. Kept apart so that the hot path is one plain look-up and eviction can't lose tokens.
    private final Map<Key, Lease> holding = new ConcurrentHashMap<>();

    private final Periodic sweeper;
    private volatile boolean closed;

    public LeasingStore(Store delegate, MicroClock clock, IntSupplier instances) {
        this.delegate = delegate;
        this.clock = clock;
        this.instances = instances;
        this.sweeper = new Periodic("lease-sweep", this::sweep);
    }

    @Override
    public void start() {
        sweeper.every(SWEEP_INTERVAL);
    }

    @Override
    public CompletableFuture<List<Verdict>> acquire(List<Claim> claims) {
        if (claims.size() == 1 && isLeased(claims.get(0))) {
            Taken taken = take(claims.get(0));
            return taken == null ? askShared(claims) : completedFuture(List.of(taken.verdict()));
        }
        for (int i = 0; i < claims.size(); i++) {
            if (isLeased(claims.get(i))) {
                return acquireMixed(claims);
            }
        }
        return delegate.acquire(claims);
    }

    private CompletableFuture<List<Verdict>> acquireMixed(List<Claim> claims) {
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
        CompletableFuture<List<Verdict>> answer = rest.isEmpty() ? completedFuture(List.of()) : askShared(rest);
        return answer.thenApply(shared -> merge(claims, local, shared));
    }

    private static List<Verdict> merge(List<Claim> claims, Map<Claim, Taken> local, List<Verdict> shared) {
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

    private CompletableFuture<List<Verdict>> askShared(List<Claim> claims) {
        return delegate.acquire(claims).thenApply(this::noteDemand);
    }

    private List<Verdict> noteDemand(List<Verdict> verdicts) {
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

    @SuppressWarnings("FutureReturnValueIgnored") // No request waits for a block.
    private void refillSoon(Claim claim, Lease lease) {
        if (lease.nextBlockSize(instances.getAsInt(), claim.cost()) > 0
                && lease.refilling().compareAndSet(false, true)) {
            refill(claim, lease)
                    .whenComplete((done, failure) -> lease.refilling().set(false));
        }
    }

    private CompletableFuture<?> refill(Claim claim, Lease lease) {
        Key key = new Key(claim.budget(), claim.caller());
        long now = clock.nowMicros();
        CompletableFuture<?> returned = giveBack(lease, block -> block.hasExpired(now) || block.left() < claim.cost());
        long size = lease.nextBlockSize(instances.getAsInt(), claim.cost());
        boolean stocked =
                lease.blocks().size() > 1 || lease.blocks().stream().anyMatch(block -> block.left() > block.size() / 2);
        if (size == 0 || stocked || closed || (holding.size() >= CAPACITY && !holding.containsKey(key))) {
            return returned;
        }
        return delegate.acquire(List.of(claim.with(claim.budget(), size))).thenAccept(verdicts -> {
            Verdict paid = verdicts.get(0);
            lease.noteRemaining(paid);
            if (paid.charged()) {
                holding.compute(key, (same, held) -> {
                    Lease holder = held == null ? lease : held;
                    holder.blocks().add(new Block(paid, now + lease.lengthMicros()));
                    return holder;
                });
            }
        });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // No request waits for tokens to go back.
    private void sweep() {
        long now = clock.nowMicros();
        holding.forEach((key, lease) -> {
            giveBack(lease, block -> block.hasExpired(now));
            holding.computeIfPresent(key, (same, held) -> held.blocks().isEmpty() ? null : held);
        });
    }

    private CompletableFuture<?> giveBack(Lease lease, Predicate<Block> done) {
        List<CompletableFuture<?>> refunds = new ArrayList<>();
        for (Block block : lease.blocks()) {
            if (done.test(block) && lease.blocks().remove(block)) {
                long left = block.close();
                if (left > 0) {
                    refunds.add(delegate.amend(block.paid(), Amendment.by(-left)));
                }
            }
        }
        return CompletableFuture.allOf(refunds.toArray(CompletableFuture<?>[]::new));
    }

    /** A leased verdict carries its block's stamps, so Redis takes the amendment as it would any other. */
    @Override
    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return delegate.amend(granted, amendment);
    }

    @Override
    public void close() {
        sweeper.close();
        closed = true;
        holding.values().stream()
                .map(lease -> giveBack(lease, block -> true))
                .toList()
                .forEach(CompletableFuture::join);
    }
}
