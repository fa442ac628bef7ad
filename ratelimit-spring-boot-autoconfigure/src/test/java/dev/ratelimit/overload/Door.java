package dev.ratelimit.overload;

import dev.ratelimit.Attempt;
import dev.ratelimit.Decision;
import dev.ratelimit.RateLimiter;
import dev.ratelimit.internal.caller.Caller;
import dev.ratelimit.internal.fairness.FairBucket;
import dev.ratelimit.internal.memory.MemoryBackend;
import dev.ratelimit.internal.rule.Limit;
import dev.ratelimit.internal.store.Bucket;
import dev.ratelimit.internal.store.Command;
import dev.ratelimit.internal.store.LimitBucket;
import dev.ratelimit.internal.store.Member;
import dev.ratelimit.internal.store.Reading;
import dev.ratelimit.testing.TestClock;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Random;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/** The way by which a crowd's calls reach a shared limit. */
interface Door {
    /** Gives what ends the call, or null if it is refused. */
    @Nullable
    Runnable enter(String name, String plan, long cost, Random random);

    /** Loads three nodes 89:10:1. An empty name suits a rule without {@code fair-by}. */
    static Door ofNodes(List<RateLimiter> nodes, String rule) {
        return (name, plan, cost, random) -> {
            int draw = random.nextInt(100);
            Attempt attempt = nodes.get((draw < 89 ? 0 : draw < 99 ? 1 : 2) % nodes.size())
                    .attempt(rule);
            Decision decision = (name.isEmpty() ? attempt : attempt.caller("claim:org", name))
                    .plan(plan)
                    .cost(cost)
                    .acquire();
            return decision.isAllowed() ? decision::close : null;
        };
    }

    /** Goes straight to the store, which is quick enough for the many calls that it takes to show a loss of under 1%. */
    static Door ofSlots(int slots, TestClock clock, BiFunction<String, String, Member> memberOfNameAndPlan) {
        MemoryBackend memory = new MemoryBackend(() -> clock.millis() * 1000, MemoryBackend.DEFAULT_CAPACITY);
        LimitBucket whole =
                LimitBucket.of("slots", "policy", Bucket.Kind.SLOTS, new Limit(slots, slots, 0, 0), 0, ZoneOffset.UTC);
        return (name, plan, cost, random) -> {
            long slotId = random.nextLong();
            Bucket shares = FairBucket.beside(whole, memberOfNameAndPlan.apply(name, plan));
            List<Command.Step> steps = List.of(
                    new Command.Step(Caller.named("all"), whole, 0, false, 1, slotId),
                    new Command.Step(Caller.named("all"), shares, 0, false, 1, slotId));
            List<Reading> readings =
                    memory.submit(new Command(Command.Op.ACQUIRE, steps)).join();
            boolean isServed =
                    readings.get(0).fit() == Reading.Fit.NOW && readings.get(1).fit() == Reading.Fit.NOW;
            return isServed
                    ? () -> memory.submit(new Command(Command.Op.REFUND, steps)).join()
                    : null;
        };
    }
}
