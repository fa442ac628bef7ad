package dev.ratelimit.internal.lease;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.ratelimit.internal.background.Periodic;
import dev.ratelimit.internal.background.Service;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.shared.SharedStore;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.IntSupplier;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Serves hot callers of rules with a {@code lease} from blocks of tokens that are paid for ahead. */
public final class Leases implements Layer, Service {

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

    /** Puts each leased rule behind the leases of its store. {@code byRule} gives null for a store that is not shared. */
    public record OfStores(Function<Rule, @Nullable Leases> byRule) implements Extension {
        @Override
        public boolean appliesTo(Rule rule) {
            return !LeasedRule.lengthOf(rule).isZero();
        }

        @Override
        public @Nullable Layer layerOf(Rule rule) {
            return byRule.apply(rule);
        }
    }

    private final SharedStore store;
    private final MicroClock clock;
    private final IntSupplier instances;
    private final Cache<Key, Lease> callers =
            Caffeine.newBuilder().maximumSize(CAPACITY).executor(Runnable::run).build();
    // Those that hold blocks. Kept apart so that the hot path is one plain look-up and eviction can't lose tokens.
    private final Map<Key, Lease> holding = new ConcurrentHashMap<>();

    private final Periodic sweeper;
    private volatile boolean closed;

    public Leases(SharedStore store, MicroClock clock, IntSupplier instances) {
        this.store = store;
        this.clock = clock;
        this.instances = instances;
        this.sweeper = new Periodic("lease-sweep", this::sweep);
    }

    @Override
    public @Nullable Verdict answer(Claim claim) {
        Lease lease = holding.get(new Key(claim.budget(), claim.caller()));
        if (lease == null) {
            return null;
        }
        long now = clock.nowMicros();
        for (TokenBatch block : lease.blocks()) {
            long left = block.hasExpired(now) ? -1 : block.take(claim.cost());
            if (left >= 0) {
                long half = block.size() / 2;
                if (left <= half && left + claim.cost() > half) {
                    lease.noteSpent(block.size(), now);
                    refillSoon(claim, lease);
                }
                return leased(claim, block, left);
            }
        }
        return null;
    }

    /** It has its block's stamps, so the store takes amendments. It has what the store had left then, and the block's rest. */
    private static Verdict leased(Claim claim, TokenBatch block, long left) {
        List<Reading> paid = block.paid().readings();
        List<Reading> readings = paid.size() == 1
                ? List.of(paid.get(0).withRemaining(paid.get(0).remaining() + left))
                : paid.stream()
                        .map(reading -> reading.withRemaining(reading.remaining() + left))
                        .toList();
        return new Verdict(claim, Verdict.Status.ALLOWED, readings, Verdict.Source.LEASE, true);
    }

    @Override
    public boolean takeBack(Verdict granted) {
        Claim claim = granted.claim();
        Lease lease =
                granted.source() == Verdict.Source.LEASE ? holding.get(new Key(claim.budget(), claim.caller())) : null;
        return lease != null && lease.blocks().stream().anyMatch(block -> block.putBack(claim.cost()));
    }

    @Override
    public Verdict heard(Verdict verdict) {
        Claim claim = verdict.claim();
        if (verdict.charged()) {
            long now = clock.nowMicros();
            long lengthMicros = MicroClock.micros(LeasedRule.lengthOf(claim.rule()));
            Lease lease = callers.get(
                    new Key(claim.budget(), claim.caller()),
                    key -> holding.getOrDefault(key, new Lease(lengthMicros, now)));
            lease.noteSpent(claim.cost(), now);
            lease.noteRemaining(verdict);
            refillSoon(claim, lease);
        }
        return verdict;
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
        sweeper.every(SWEEP_INTERVAL);
        return store.buy(claim.with(claim.budget(), size)).thenAccept(paid -> {
            claim.budget().layers().stream()
                    .filter(layer -> !layer.equals(this))
                    .forEach(layer -> layer.heard(paid));
            lease.noteRemaining(paid);
            if (paid.charged()) {
                holding.compute(key, (same, held) -> {
                    Lease holder = held == null ? lease : held;
                    holder.blocks().add(new TokenBatch(paid, now + lease.lengthMicros()));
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

    private CompletableFuture<?> giveBack(Lease lease, Predicate<TokenBatch> done) {
        List<CompletableFuture<?>> refunds = new ArrayList<>();
        for (TokenBatch block : lease.blocks()) {
            if (done.test(block) && lease.blocks().remove(block)) {
                long left = block.close();
                if (left > 0) {
                    refunds.add(store.amend(block.paid(), Amendment.by(-left)));
                }
            }
        }
        return CompletableFuture.allOf(refunds.toArray(CompletableFuture<?>[]::new));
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
