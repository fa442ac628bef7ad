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

/**
 * Serves the hot callers of a rule with a {@code lease} from batches of tokens that this node has paid the store for
 * ahead. Such a decision takes no round trip.
 *
 * <p>A caller starts at the store, and {@link #onVerdict} measures their demand from its verdicts. Once a batch is worth
 * it, one is bought in the background, and {@link #answer} takes tokens from it. The next batch is bought when half is
 * spent. A claim that finds no batch with enough tokens goes to the store as usual. A background thread refunds what is
 * left of a batch when its time is over.
 *
 * <p>A change must keep three things. Every token is paid for before it is spent, so a lease never lets a caller exceed
 * the limit, and can only refuse early while other nodes hold tokens. No request waits for a purchase. And a lease that
 * holds tokens must not be evicted, or those tokens would never be refunded.
 */
public final class Leases implements Layer, Service {

    private static final int CAPACITY = 10_000;

    private static final Duration SWEEP_INTERVAL = Duration.ofMillis(100);

    /** Its methods are written by hand, because the generated ones cost a leased decision a twentieth of its time. */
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

    /**
     * Puts each leased rule behind the leases of its store. {@code byRule} gives null for a store that is not shared.
     */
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
    // The leases that hold batches. They are kept outside the cache, so that the hot path is one plain look-up and
    // eviction can't lose tokens.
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
        Lease lease = holding.get(new Key(claim.budget(), claim.caller().digest()));
        if (lease == null) {
            return null;
        }
        long now = clock.nowMicros();
        for (TokenBatch batch : lease.batches()) {
            long left = batch.hasExpired(now) ? -1 : batch.take(claim.cost());
            if (left >= 0) {
                long half = batch.size() / 2;
                if (left <= half && left + claim.cost() > half) {
                    lease.noteSpent(batch.size(), now);
                    refillSoon(claim, lease);
                }
                return leased(claim, batch, left);
            }
        }
        return null;
    }

    /**
     * Makes the verdict for tokens from a batch. It carries the stamps of the purchase, so that the store accepts
     * refunds. What remains is what the store had left at the purchase, plus the rest of the batch.
     */
    private static Verdict leased(Claim claim, TokenBatch batch, long left) {
        List<Reading> paid = batch.paid().readings();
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
        Lease lease = granted.source() == Verdict.Source.LEASE
                ? holding.get(new Key(claim.budget(), claim.caller().digest()))
                : null;
        return lease != null && lease.batches().stream().anyMatch(batch -> batch.putBack(claim.cost()));
    }

    @Override
    public Verdict onVerdict(Verdict verdict) {
        Claim claim = verdict.claim();
        if (verdict.charged()) {
            long now = clock.nowMicros();
            long lengthMicros = MicroClock.micros(LeasedRule.lengthOf(claim.rule()));
            Lease lease = callers.get(
                    new Key(claim.budget(), claim.caller().digest()),
                    key -> holding.getOrDefault(key, new Lease(lengthMicros, now)));
            lease.noteSpent(claim.cost(), now);
            lease.noteRemaining(verdict);
            refillSoon(claim, lease);
        }
        return verdict;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // No request waits for a batch.
    private void refillSoon(Claim claim, Lease lease) {
        if (lease.nextBatchSize(instances.getAsInt(), claim.cost()) > 0
                && lease.refilling().compareAndSet(false, true)) {
            refill(claim, lease)
                    .whenComplete((done, failure) -> lease.refilling().set(false));
        }
    }

    private CompletableFuture<?> refill(Claim claim, Lease lease) {
        Key key = new Key(claim.budget(), claim.caller().digest());
        long now = clock.nowMicros();
        CompletableFuture<?> returned = giveBack(lease, batch -> batch.hasExpired(now) || batch.left() < claim.cost());
        long size = lease.nextBatchSize(instances.getAsInt(), claim.cost());
        boolean stocked = lease.batches().size() > 1
                || lease.batches().stream().anyMatch(batch -> batch.left() > batch.size() / 2);
        if (size == 0 || stocked || closed || (holding.size() >= CAPACITY && !holding.containsKey(key))) {
            return returned;
        }
        sweeper.every(SWEEP_INTERVAL);
        return store.buy(claim.with(claim.budget(), size)).thenAccept(paid -> {
            claim.budget().layers().stream()
                    .filter(layer -> !layer.equals(this))
                    .forEach(layer -> layer.onVerdict(paid));
            lease.noteRemaining(paid);
            if (paid.charged()) {
                holding.compute(key, (same, held) -> {
                    Lease holder = held == null ? lease : held;
                    holder.batches().add(new TokenBatch(paid, now + lease.lengthMicros()));
                    return holder;
                });
            }
        });
    }

    @SuppressWarnings("FutureReturnValueIgnored") // No request waits for tokens to go back.
    private void sweep() {
        long now = clock.nowMicros();
        holding.forEach((key, lease) -> {
            giveBack(lease, batch -> batch.hasExpired(now));
            holding.computeIfPresent(key, (same, held) -> held.batches().isEmpty() ? null : held);
        });
    }

    private CompletableFuture<?> giveBack(Lease lease, Predicate<TokenBatch> done) {
        List<CompletableFuture<?>> refunds = new ArrayList<>();
        for (TokenBatch batch : lease.batches()) {
            if (done.test(batch) && lease.batches().remove(batch)) {
                long left = batch.close();
                if (left > 0) {
                    refunds.add(store.amend(batch.paid(), Amendment.by(-left)));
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
                .map(lease -> giveBack(lease, batch -> true))
                .toList()
                .forEach(CompletableFuture::join);
    }
}
