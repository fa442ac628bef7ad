package dev.ratelimit.internal.failure;

import dev.ratelimit.internal.algorithm.Arithmetic;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.memory.MemoryStore;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.RateBucket;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.ResetCallers;
import dev.ratelimit.internal.store.SharedSlots;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntSupplier;

/**
 * Enforces this node's part of each limit in memory, for {@code on-failure: local}. It starts from what the node last
 * saw of the caller, and outlives each outage, so that a flapping store gives no fresh allowance.
 *
 * <p>With two nodes and {@code 100/day}, a caller who was last seen with 20 left gets 10 more from this node.
 */
public final class LocalFallback {
    private static final String PACE = "/pace";

    private final MicroClock clock;
    private final MicroClock intervalClock;
    private final MemoryStore store;

    private final LastSeen lastSeen;
    private final IntSupplier instances;
    private final SharedSlots slots;
    // No decision may come between taking an observation out of LastSeen and putting its use into the store.
    private final Object seeding = new Object();

    public LocalFallback(
            MemoryBackend memory,
            MicroClock clock,
            MicroClock intervalClock,
            IntSupplier instances,
            SharedSlots slots) {
        this.clock = clock;
        this.intervalClock = intervalClock;
        this.store = new MemoryStore(memory, Verdict.Source.FALLBACK);

        this.instances = instances;
        this.slots = slots;
        this.lastSeen = new LastSeen(Math.min(memory.capacity(), MemoryBackend.DEFAULT_CAPACITY), clock);
    }

    /** Keeps what the shared store has said. The time is the interval clock's, which the caller has read already. */
    public void note(Verdict verdict, long atMicros) {
        List<LimitBucket> limits = verdict.limits();
        for (int i = 0; i < limits.size(); i++) {
            if (limits.get(i) instanceof RateBucket rate) {
                lastSeen.note(
                        verdict.claim().caller().digest(),
                        rate,
                        verdict.readings().get(i),
                        atMicros);
            }
        }
    }

    public List<Verdict> decide(List<Claim> claims) {
        return store.decideAlone(claims.stream().map(this::nodePart).toList());
    }

    public Verdict peek(Claim claim) {
        return store.peek(nodePart(claim)).join();
    }

    public CompletableFuture<Verdict> amend(Verdict granted, Amendment amendment) {
        return store.amend(granted, amendment);
    }

    /**
     * A cost that is too large for this node's part may well fit once the store is back. So such a refusal is changed
     * into one that tells the caller to retry.
     */
    public static Verdict withTrueFit(Verdict local, Claim whole) {
        if (local.status() != Verdict.Status.NEVER_FITS || whole.neverFits()) {
            return local;
        }

        List<Reading> readings = local.readings().stream()
                .map(reading -> reading.fit() == Reading.Fit.NEVER
                        ? reading.withWait(Reading.Fit.LATER, Limit.SECOND_MICROS)
                        : reading)
                .toList();
        return Verdict.of(local.claim(), readings, local.source(), local.charged());
    }

    /** For an operator's reset. */
    public void clear(Caller caller, List<Bucket> buckets) {
        List<Bucket> all = new ArrayList<>(buckets);
        for (Bucket bucket : buckets) {
            lastSeen.take(caller.digest(), bucket);
            if (bucket instanceof RateBucket rate) {
                all.add(pace(rate, 1));
            }
        }
        store.backend().submit(Command.on(Command.Op.CLEAR, caller, all, 0)).join();
    }

    public void drop(ResetCallers reset) {
        lastSeen.drop(reset);
        store.backend().removeIf((caller, id) -> reset.covers(caller, id.replace(PACE, "")));
    }

    private Claim nodePart(Claim claim) {
        int nodes = instances.getAsInt();
        List<LimitBucket> parts = new ArrayList<>();
        for (LimitBucket whole : claim.budget().limits()) {

            LimitBucket region = whole;
            for (Layer layer : claim.budget().layers()) {
                region = layer.lastKnown(claim.caller().digest(), region);
            }
            LimitBucket part = region.withSize(
                    part(region.limit().count(), nodes), part(region.limit().burst(), nodes));
            if (part instanceof RateBucket rate) {
                seed(claim.caller(), rate, nodes);
                boolean needsRoom = claim.cost() > rate.limit().burst()
                        && claim.cost() <= region.limit().burst();
                parts.addAll(needsRoom ? widened(rate, claim.cost()) : List.of(owing(rate)));
            } else {
                long free = Math.max(0, part.limit().count() - slots.heldFor(claim));
                parts.add(part.withSize(free, free));
            }
        }
        return claim.with(claim.budget().withLimits(parts), claim.cost());
    }

    /** One node's part of so many units. */
    public static long part(long whole, int nodes) {
        return whole == 0 ? 0 : Math.max(1, whole / nodes);
    }

    /**
     * A token bucket normally forgives use above its burst, but one that is a share doesn't. Making the bucket a share
     * keeps the debt that {@link #widened} leaves behind.
     */
    private static RateBucket owing(RateBucket rate) {
        return rate.with(rate.limit(), new LimitBucket.Share("", rate.limit()));
    }

    /** Gives buckets with room for one cost that is above this node's part. They still refill at this node's rate. */
    private static List<LimitBucket> widened(RateBucket rate, long cost) {
        if (rate.kind().hasBurst() || rate.kind() == Bucket.Kind.LEAKY_BUCKET) {
            return List.of(owing(rate).withSize(rate.limit().count(), cost));
        }
        // A window forgets at its end, so a token bucket beside it keeps the average.
        return List.of(
                rate.withSize(cost + rate.limit().burst(), cost + rate.limit().burst()), pace(rate, cost));
    }

    private static RateBucket pace(RateBucket rate, long cost) {
        Limit limit = rate.limit().withSize(rate.limit().count(), cost);
        return owing(
                new RateBucket(rate.id() + PACE, rate.policy(), Bucket.Kind.TOKEN_BUCKET, limit, 0, rate.zone(), null));
    }

    private void seed(Caller caller, RateBucket part, int nodes) {
        synchronized (seeding) {
            LastSeen.Observation seen = lastSeen.take(caller.digest(), part);
            if (seen == null) {
                return;
            }
            long seenAtMicros = seen.seenAtMicros() - intervalClock.nowMicros() + clock.nowMicros();
            Limit limit = part.limit();
            // A leaky bucket's state is how long its queue is.
            long queuedMicros = Math.max(0, seen.wholeAtMicros() - seenAtMicros);
            long used = part.kind() == Bucket.Kind.LEAKY_BUCKET
                    ? Arithmetic.mulDiv(queuedMicros, limit.count(), limit.periodMicros())
                            .quotient()
                    : limit.burst() - Math.floorDiv(seen.remaining(), nodes);
            if (used > 0) {
                store.backend().raise(caller, owing(part), used, seenAtMicros);
            }
        }
    }
}
