package dev.ratelimit.internal.adaptive;

import static java.util.Objects.requireNonNull;

import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.rule.Rule;
import dev.ratelimit.internal.rulebook.Extension;
import dev.ratelimit.internal.store.Amendment;
import dev.ratelimit.internal.store.Budget;
import dev.ratelimit.internal.store.Claim;
import dev.ratelimit.internal.store.Layer;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.internal.store.Verdict;
import dev.ratelimit.internal.time.MicroClock;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Decides the claims of adaptive rules on this node, so that a call that is shed costs no trip to the store. Each rule
 * has a pool, which outlives changes to the rule, since its calls are still running.
 */
public final class AdaptivePools implements Layer, Extension {
    private record Configured(AdaptivePool pool, @Nullable Budget budget) {}

    // The retry time is random up to this, so that clients who were shed together don't come back together.
    private static final int MAX_RETRY_SECONDS = 3;

    private final MicroClock clock;
    private final Supplier<@Nullable Executor> serverThreads;
    private final AtomicLong lastSlotId = new AtomicLong();
    private final Map<String, Configured> byRule = new ConcurrentHashMap<>();
    // One for each of the server's event loops, or for its thread pool.
    private final Map<Executor, Backlog> backlogs = new ConcurrentHashMap<>();

    /** {@code serverThreads} gives what the current request has waited for, if that is known. */
    public AdaptivePools(MicroClock clock, Supplier<@Nullable Executor> serverThreads) {
        this.clock = clock;
        this.serverThreads = serverThreads;
    }

    @Override
    public boolean appliesTo(Rule rule) {
        return rule.isAdaptive();
    }

    @Override
    public Layer layerOf(Rule rule) {
        return this;
    }

    @Override
    public Verdict answer(Claim claim) {
        // The id is negative, so that it can't be the id of a slot in a store.
        long slotId = lastSlotId.decrementAndGet();
        Thread thread = Thread.currentThread();
        boolean admitted =
                configuredFor(claim.budget()).tryAcquire(slotId, claim.member(), thread.getId(), backlogMicros(claim));
        if (admitted) {
            JvmProcessors.queueIfVirtual(thread);
        }
        return verdict(claim, admitted, admitted || !claim.isEnforced() ? slotId : 0);
    }

    /** A rule with no {@code match} guards one dependency, and is not to blame for the server's backlog. */
    private long backlogMicros(Claim claim) {
        Executor threads = claim.rule().match().isEmpty() ? null : serverThreads.get();
        return threads == null
                ? 0
                : backlogs.computeIfAbsent(threads, same -> new Backlog(same, clock))
                        .waitedMicros();
    }

    /** Whether the pool is below its limit. */
    @Override
    public Verdict peek(Claim claim) {
        AdaptivePool pool = configuredFor(claim.budget());
        return verdict(claim, pool.running() < pool.limit(), 0);
    }

    private static Verdict verdict(Claim claim, boolean admitted, long slotId) {
        long max = claim.budget().limits().get(0).limit().count();
        Reading.Fit fit = admitted ? Reading.Fit.NOW : Reading.Fit.LATER;
        long retryMicros = ThreadLocalRandom.current().nextInt(1, MAX_RETRY_SECONDS + 1) * Limit.SECOND_MICROS;
        Reading reading = new Reading(fit, max, max, 0, retryMicros, 0, 0, slotId);
        Verdict.Status status = admitted ? Verdict.Status.ALLOWED : Verdict.Status.SHED;
        return new Verdict(claim, status, List.of(reading), Verdict.Source.MEMORY, slotId != 0);
    }

    @Override
    public boolean takeBack(Verdict granted) {
        poolOf(granted).withdraw(slotOf(granted));
        return true;
    }

    @Override
    public boolean amend(Verdict granted, Amendment amendment) {
        if (amendment.equals(Amendment.RELEASE_SLOTS)) {
            poolOf(granted).release(slotOf(granted));
        }
        return true;
    }

    @Override
    public void name(Verdict granted, Object route) {
        poolOf(granted).name(slotOf(granted), route);
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // A turn can't fail.
    public void pause(Verdict granted, CompletableFuture<?> until) {
        AdaptivePool pool = poolOf(granted);
        long slotId = slotOf(granted);
        pool.pause(slotId);
        until.thenRun(() -> pool.resume(slotId));
    }

    @Override
    public void fail(Verdict granted) {
        poolOf(granted).fail(slotOf(granted));
    }

    private static long slotOf(Verdict granted) {
        return granted.readings().get(0).stamp();
    }

    private AdaptivePool poolOf(Verdict granted) {
        return requireNonNull(byRule.get(granted.rule().name())).pool;
    }

    public AdaptivePool configuredFor(Budget budget) {
        Configured known = byRule.get(budget.rule().name());
        if (known != null && budget.equals(known.budget)) {
            return known.pool;
        }
        Limit limit = budget.limits().get(0).limit();
        int min = (int) limit.adaptiveMin();
        int max = (int) limit.count();
        String rule = budget.rule().name();
        known = byRule.computeIfAbsent(
                rule, name -> new Configured(new AdaptivePool(name, min, max, clock, new JvmProcessors()), null));
        known.pool.configure(min, max, !budget.isShadow());
        byRule.put(rule, new Configured(known.pool, budget));
        return known.pool;
    }

    /** Null unless the budget is adaptive. */
    public @Nullable AdaptivePool find(Budget budget) {
        return budget.isAdaptive() ? configuredFor(budget) : null;
    }
}
